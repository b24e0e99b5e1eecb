/*
 * no_autovacuum.c
 *	  Ends every autovacuum worker before it does anything.
 *
 * No setting keeps autovacuum away from a cluster that is past its freeze limit.
 */
#include "postgres.h"

#include "access/xact.h"
#include "fmgr.h"
#include "miscadmin.h"

PG_MODULE_MAGIC;

static void
at_transaction_event(XactEvent event, void *unused)
{
	if (event == XACT_EVENT_PRE_COMMIT && AmAutoVacuumWorkerProcess())
		ereport(FATAL, errmsg("this test wants no autovacuum"));
}

void
_PG_init(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
}
