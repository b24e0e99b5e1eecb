/*
 * statement.c
 *	  Decides who runs a VACUUM statement, and runs it if that is us.
 *
 * The files of this directory:
 *
 *	statement.c		the hook, and the statement's transactions
 *	chain.c			which other extensions have hooks
 *	handover.c		takes tables from a statement that the server runs
 *	repeats.c		spares such a statement's child tables a second vacuum
 *	options.c		the option list
 *	targets.c		the list of tables
 *	maintain.c		one table: the engine or stock, and then ANALYZE
 *	eligibility.c	which tables the engine takes
 *	table.c			the engine's gate: lock, privileges, owner switch, TOAST
 *
 * We run a statement only if no other extension's hook lies between us and the
 * server.  Otherwise the statement goes down the chain of hooks once, and whole.
 * So does an invalid statement, for which the server then raises its own error.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "command/chain.h"
#include "command/handover.h"
#include "command/maintain.h"
#include "command/options.h"
#include "command/statement.h"
#include "command/table.h"
#include "command/targets.h"
#include "horizon/horizon.h"
#include "settings.h"
#include "throttle/stock_pace.h"

/* Like the server's VACUUM, this ends the caller's transaction and leaves a new one open. */
static void
run_statement(const VacuumStmt *statement, const Maintenance *maintenance)
{
	uint32 flags = maintenance->engine.params.options;
	List *targets;

	Assert(chain_below() == BELOW_NOTHING);
	PreventInTransactionBlock(true, "VACUUM");
	handover_decline();
	targets = targets_list(statement->rels, flags);

	if (ActiveSnapshotSet())
		PopActiveSnapshot();
	CommitTransactionCommand();

	foreach_node(VacuumRelation, target, targets)
		(void) maintain_table(target, maintenance, NULL);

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

static void
pass_on(void *call)
{
	chain_pass_on(call);
}

/* FULL, and an ANALYZE within a transaction, would pause with locks that keep others waiting. */
static void
pass_on_at_pace(UtilityCall *call)
{
	const VacuumStmt *statement = (VacuumStmt *) call->planned->utilityStmt;

	if (upkeep_enabled && upkeep_max_slowdown > 0 && call->context == PROCESS_UTILITY_TOPLEVEL &&
		!IsTransactionBlock() && !has_option(statement, "full"))
		stock_pace_run(pass_on, call, has_option(statement, "verbose"));
	else
		chain_pass_on(call);
}

/* Sends the whole statement down the chain, but keeps the update of the horizon for us. */
static void
pass_on_but_for_horizon(const UtilityCall *original)
{
	UtilityCall call = *original;
	VacuumStmt *statement;

	call.planned = copyObject(original->planned);
	statement = (VacuumStmt *) call.planned->utilityStmt;
	statement->options = lappend(statement->options, makeDefElem("skip_database_stats", NULL, -1));
	pass_on_at_pace(&call);

	horizon_update();
	CommandCounterIncrement();
}

/* Runs the statement, or at least its update of the horizon.  Returns false if it did neither. */
static bool
take_statement(const UtilityCall *call, const VacuumStmt *statement)
{
	MemoryContext memory;
	MemoryContext caller_memory;
	Maintenance maintenance;
	bool for_engine;
	bool taken = true;

	/* An unknown hook may send the statement to other servers, or have options of its own. */
	if (!upkeep_enabled || !statement->is_vacuumcmd || call->context != PROCESS_UTILITY_TOPLEVEL ||
		RecoveryInProgress() || chain_below() == BELOW_UNKNOWN)
		return false;

	/* The portal outlives our transactions, and cleans up after an error. */
	memory = AllocSetContextCreate(PortalContext, "pg_upkeep statement", ALLOCSET_DEFAULT_SIZES);
	caller_memory = MemoryContextSwitchTo(memory);

	maintenance = maintain_defaults();
	for_engine = options_parse(statement, &maintenance.engine);
	if (for_engine && chain_below() == BELOW_NOTHING)
		run_statement(statement, &maintenance);
	else if ((for_engine || (maintenance.engine.params.options & VACOPT_FULL)) &&
			 !has_option(statement, "skip_database_stats") &&
			 !has_option(statement, "only_database_stats"))
		pass_on_but_for_horizon(call);
	else
		taken = false;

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
	bool is_load = IsA(planned->utilityStmt, LoadStmt);

	if (IsA(planned->utilityStmt, VacuumStmt))
	{
		const VacuumStmt *statement = (VacuumStmt *) planned->utilityStmt;

		handover_prepare();

		/* An index expression may run ANALYZE.  The server refuses that only in its own vacuum. */
		if (table_vacuum_is_running() && !statement->is_vacuumcmd)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("%s cannot be executed from VACUUM or ANALYZE", "ANALYZE"));

		if (!take_statement(&call, statement))
			pass_on_at_pace(&call);
		return;
	}
	chain_pass_on(&call);
	if (is_load)
		handover_prepare();
}

void
statement_install_hook(void)
{
	chain_join(process_utility);
	handover_install_hook();
}
