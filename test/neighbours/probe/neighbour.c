/*
 * neighbour.c
 *	  Stands for another extension with a hook on utility statements.
 *
 * With NAME.reports it tells the client of each VACUUM and ANALYZE, before and
 * after passing it on, as an audit or a sharding extension would look at it.
 * With NAME.companion it adds that table by its OID and gives the statement
 * straight to the server, so that later hooks never see it.  It also has an
 * option of its own, as in VACUUM (FREEZE 'NAME'), which it removes.  With
 * NAME.no_portal it passes a statement on as a background worker might run it.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "commands/vacuum.h"
#include "fmgr.h"
#include "nodes/makefuncs.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/memutils.h"

PG_MODULE_MAGIC;

#ifndef NEIGHBOUR
#define NEIGHBOUR "neighbour"
#endif

static bool reports = false;
static bool no_portal = false;
static char *companion;
static ProcessUtility_hook_type next_hook;

static void
report(const char *moment, const VacuumStmt *statement)
{
	StringInfoData text;

	if (!reports)
		return;
	initStringInfo(&text);
	appendStringInfoString(&text, statement->is_vacuumcmd ? "vacuum" : "analyze");
	foreach_node(DefElem, option, statement->options)
		appendStringInfo(&text, " +%s", option->defname);
	foreach_node(VacuumRelation, target, statement->rels)
		appendStringInfo(&text, " %s/%u", target->relation ? target->relation->relname : "",
						 target->oid);
	ereport(NOTICE, errmsg("%s %s: %s", NEIGHBOUR, moment, text.data));
}

static void
remove_own_option(VacuumStmt *statement)
{
	foreach_node(DefElem, option, statement->options)
	{
		if (option->arg != NULL && strcmp(defGetString(option), NEIGHBOUR) == 0)
			statement->options = foreach_delete_current(statement->options, option);
	}
}

static void
vacuum_with_companion(VacuumStmt *statement, bool is_top_level)
{
	Oid table = RangeVarGetRelid(makeRangeVar(NULL, companion, -1), NoLock, false);

	if (statement->rels != NIL)
		statement->rels = lappend(statement->rels, makeVacuumRelation(NULL, table, NIL));
	ExecVacuum(make_parsestate(NULL), statement, is_top_level);
}

static void
process_utility(PlannedStmt *planned, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	ProcessUtility_hook_type next = next_hook != NULL ? next_hook : standard_ProcessUtility;
	VacuumStmt *statement = NULL;

	if (IsA(planned->utilityStmt, VacuumStmt))
	{
		planned = copyObject(planned);
		statement = (VacuumStmt *) planned->utilityStmt;
		report("before", statement);
		remove_own_option(statement);
	}

	/* The server's PortalRun() restores both. */
	if (statement != NULL && no_portal)
	{
		ActivePortal = NULL;
		PortalContext = NULL;
	}

	if (statement != NULL && companion[0] != '\0')
		vacuum_with_companion(statement, context == PROCESS_UTILITY_TOPLEVEL);
	else
		next(planned, text, read_only_tree, context, parameters, environment, destination,
			 completion);

	if (statement != NULL)
		report("after", statement);
}

void
_PG_init(void)
{
	DefineCustomBoolVariable(NEIGHBOUR ".reports", "Reports VACUUM and ANALYZE.", NULL, &reports,
							 false, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomStringVariable(NEIGHBOUR ".companion", "A table to vacuum with any other.", NULL,
							   &companion, "", PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable(NEIGHBOUR ".no_portal", "Hides the portal.", NULL, &no_portal, false,
							 PGC_USERSET, 0, NULL, NULL, NULL);
	next_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
