/*
 * probe.c
 *	  Lets a test hold a vacuum at a named point, and see what passes the hook chain.
 *
 * At each point a process briefly takes shared advisory locks, so it stops while
 * the test holds one of them exclusively.  The first key is the hash of the
 * point's name; the second is a block number, ANY_PROCESS or ANY_WORKER.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "common/hashfn.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "tcop/utility.h"
#include "utils/guc.h"

#include "observer.h"

PG_MODULE_MAGIC;

#define ANY_PROCESS (-1)
#define ANY_WORKER (-2)

static bool report_statements = false;
static ProcessUtility_hook_type next_hook;

static void
pass_gate(const char *point, int32 key)
{
	uint32 name = hash_bytes((const unsigned char *) point, (int) strlen(point));
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, name, key, 2);
	(void) LockAcquire(&tag, ShareLock, false, false);
	LockRelease(&tag, ShareLock, false);
}

static void
observer(const char *point, BlockNumber block)
{
	pass_gate(point, ANY_PROCESS);
	if (IsParallelWorker())
		pass_gate(point, ANY_WORKER);
	if (BlockNumberIsValid(block))
		pass_gate(point, (int32) block);
}

static void
report_statement(const VacuumStmt *statement)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfoString(&text, statement->is_vacuumcmd ? "vacuum" : "analyze");
	foreach_node(DefElem, option, statement->options)
		appendStringInfo(&text, " +%s", option->defname);
	foreach_node(VacuumRelation, target, statement->rels)
		appendStringInfo(&text, " %s", target->relation->relname);
	ereport(NOTICE, errmsg("chain: %s", text.data));
}

static void
process_utility(PlannedStmt *planned, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	if (report_statements && IsA(planned->utilityStmt, VacuumStmt))
		report_statement((VacuumStmt *) planned->utilityStmt);
	(next_hook != NULL ? next_hook : standard_ProcessUtility)(
		planned, text, read_only_tree, context, parameters, environment, destination, completion);
}

void
_PG_init(void)
{
	DefineCustomBoolVariable("upkeep_probe.report_statements", "Reports VACUUM and ANALYZE.", NULL,
							 &report_statements, false, PGC_USERSET, 0, NULL, NULL, NULL);
	*find_rendezvous_variable(UPKEEP_OBSERVER_VARIABLE) = (void *) observer;
	next_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
