/*
 * worker_lock.c
 *	  Gives each parallel worker a lock that its leader does not have.
 *
 * Preload this after harness/probe.  The lock is pg_advisory_xact_lock_shared(7, 7).
 */
#include "postgres.h"

#include "access/parallel.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/lock.h"

#include "observer.h"

PG_MODULE_MAGIC;

static UpkeepObserver next_observer;

static void
observer(const char *point, BlockNumber block)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 7, 7, 2);
	if (IsParallelWorker())
		(void) LockAcquire(&tag, ShareLock, false, false);
	if (next_observer != NULL)
		next_observer(point, block);
}

void
_PG_init(void)
{
	void **variable = find_rendezvous_variable(UPKEEP_OBSERVER_VARIABLE);

	next_observer = (UpkeepObserver) *variable;
	*variable = (void *) observer;
}
