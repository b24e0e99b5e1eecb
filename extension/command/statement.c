/*
 * statement.c
 *	  Takes over the VACUUM statement.
 *
 * The files of this directory:
 *
 *	statement.c		the hook, the statement's transactions, and what goes to stock
 *	options.c		the option list
 *	targets.c		the list of tables
 *	table.c			one table: lock, privileges, owner switch, TOAST
 *
 * A statement that the engine cannot take goes down the hook chain whole, so
 * that an invalid one gets the server's own error.  Otherwise each table
 * that the engine does not take, and each ANALYZE, goes down the chain as a
 * statement of its own.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "command/options.h"
#include "command/statement.h"
#include "command/table.h"
#include "command/targets.h"
#include "horizon/horizon.h"
#include "settings.h"

/* The arguments of the hook. */
typedef struct UtilityCall
{
	PlannedStmt *planned;
	const char *text;
	bool read_only_tree;
	ProcessUtilityContext context;
	ParamListInfo parameters;
	QueryEnvironment *environment;
	DestReceiver *destination;
	QueryCompletion *completion;
} UtilityCall;

static ProcessUtility_hook_type next_hook;

static void
pass_on(const UtilityCall *call)
{
	ProcessUtility_hook_type next = next_hook != NULL ? next_hook : standard_ProcessUtility;

	next(call->planned, call->text, call->read_only_tree, call->context, call->parameters,
		 call->environment, call->destination, call->completion);
}

/*
 * Other extensions look a table up by name, also where the server needs only the
 * OID.  The price is a warning if that table is locked or dropped just then.
 */
static VacuumRelation *
with_name(VacuumRelation *target)
{
	char *name;
	char *schema;

	if (target->relation != NULL || next_hook == NULL)
		return target;

	name = get_rel_name(target->oid);
	schema = get_namespace_name(get_rel_namespace(target->oid));
	if (name == NULL || schema == NULL)
		return NULL;
	return makeVacuumRelation(makeRangeVar(schema, name, -1), target->oid, target->va_cols);
}

/* Sends a VACUUM or ANALYZE of one table down the chain, in a transaction of its own. */
static void
pass_on_table(const UtilityCall *original, VacuumRelation *target, bool is_vacuum, List *options)
{
	PlannedStmt planned = *original->planned;
	UtilityCall call = *original;
	MemoryContext memory;

	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());

	/* The statement must outlive the transactions that the server ends while it runs. */
	memory = AllocSetContextCreate(PortalContext, "pg_upkeep table", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(memory);
	target = with_name(target);
	if (target != NULL)
	{
		VacuumStmt *statement = makeNode(VacuumStmt);

		statement->is_vacuumcmd = is_vacuum;
		statement->options = options;
		statement->rels = list_make1(target);

		/* A part of the statement must not be counted as one more call of it. */
		planned.queryId = 0;
		planned.utilityStmt = (Node *) statement;
		call.planned = &planned;
		call.read_only_tree = true;
		pass_on(&call);
	}

	if (ActiveSnapshotSet())
		PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextDelete(memory);
}

/* Like the server's, this ends the caller's transaction and leaves a new one open. */
static void
run_statement(const UtilityCall *call, const VacuumStmt *statement, const StatementOptions *options)
{
	bits32 flags = options->engine.params.options;
	List *targets;

	PreventInTransactionBlock(true, "VACUUM");
	targets = targets_list(statement->rels, flags);

	if (ActiveSnapshotSet())
		PopActiveSnapshot();
	CommitTransactionCommand();

	foreach_node(VacuumRelation, target, targets)
	{
		TableOutcome outcome = table_vacuum(target->oid, target->relation, &options->engine, NULL);

		if (outcome == TABLE_FOR_STOCK)
			pass_on_table(call, target, true, options->for_stock_vacuum);
		else if (outcome == TABLE_VACUUMED && (flags & VACOPT_ANALYZE))
			pass_on_table(call, target, false, options->for_analyze);
	}

	StartTransactionCommand();
	if (!(flags & VACOPT_SKIP_DATABASE_STATS))
		horizon_update();
	CommandCounterIncrement();
}

/* As in the server, the last mention of an option counts. */
static bool
has_option(const VacuumStmt *statement, const char *name)
{
	bool value = false;

	foreach_node(DefElem, option, statement->options)
	{
		if (strcmp(option->defname, name) == 0)
			value = defGetBoolean(option);
	}
	return value;
}

/* VACUUM FULL goes down the chain in one piece, except for the update of the horizon. */
static void
run_full_statement(const UtilityCall *original)
{
	UtilityCall call = *original;
	VacuumStmt *statement;

	call.planned = copyObject(original->planned);
	statement = (VacuumStmt *) call.planned->utilityStmt;
	statement->options = lappend(statement->options, makeDefElem("skip_database_stats", NULL, -1));
	pass_on(&call);

	horizon_update();
	CommandCounterIncrement();
}

/* Returns false if the whole statement is left to the server. */
static bool
take_statement(const UtilityCall *call, const VacuumStmt *statement)
{
	MemoryContext memory;
	MemoryContext caller_memory;
	StatementOptions options;
	bool taken;

	if (!upkeep_enabled || !statement->is_vacuumcmd || call->context != PROCESS_UTILITY_TOPLEVEL ||
		RecoveryInProgress())
		return false;

	/* The portal outlives our transactions, and cleans up after an error. */
	memory = AllocSetContextCreate(PortalContext, "pg_upkeep statement", ALLOCSET_DEFAULT_SIZES);
	caller_memory = MemoryContextSwitchTo(memory);

	taken = options_parse(statement, &options);
	if (taken)
		run_statement(call, statement, &options);
	else if ((options.engine.params.options & VACOPT_FULL) &&
			 !has_option(statement, "skip_database_stats") &&
			 !has_option(statement, "only_database_stats"))
	{
		run_full_statement(call);
		taken = true;
	}

	MemoryContextSwitchTo(taken ? CurTransactionContext : caller_memory);
	MemoryContextDelete(memory);
	return taken;
}

static void
process_utility(PlannedStmt *planned, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	UtilityCall call = {planned,	text,		 read_only_tree, context,
						parameters, environment, destination,	 completion};

	if (IsA(planned->utilityStmt, VacuumStmt))
	{
		const VacuumStmt *statement = (VacuumStmt *) planned->utilityStmt;

		/* An index expression may try this.  The server's own guard cannot see the engine. */
		if (table_vacuum_is_running() && !statement->is_vacuumcmd)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("%s cannot be executed from VACUUM or ANALYZE", "ANALYZE"));

		if (take_statement(&call, statement))
			return;
	}
	pass_on(&call);
}

void
statement_install_hook(void)
{
	next_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
