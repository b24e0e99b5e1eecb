/*
 * handover.c
 *	  Takes tables from a VACUUM statement that the server itself is running.
 *
 * Beside other extensions' hooks we cannot run the statement.  A hook below us
 * must get it unchanged, and one above us may never pass it on.  So the server
 * runs it, and chooses, locks and checks each table.  Only the last step is
 * ours: the call of the table's access method that does the vacuuming.
 *
 * The server has no hook there.  But just before that call it restricts the
 * search path, which runs that setting's check function.  From there we point
 * the table's entry in this process's relation cache at a copy of its access
 * method, whose vacuum function is ours.  That function begins by putting the
 * original back.  README.md has the whole argument.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "storage/bufmgr.h"
#include "storage/proc.h"
#include "tcop/pquery.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "command/chain.h"
#include "command/eligibility.h"
#include "command/handover.h"
#include "command/repeats.h"
#include "command/table.h"
#include "compat/command.h"
#include "settings.h"
#include "throttle/cost.h"
#include "throttle/stock_pace.h"

/* This is generous: the server has locked only a table and perhaps its TOAST table. */
#define MOST_LOCKED_TABLES 8

/* What we keep from one table of a statement to the next.  It is freed with the portal. */
typedef struct Statement
{
	MemoryContextCallback at_end;
	bool declined;
	EngineOptions options;
	Repeats *repeats; /* NULL until the engine's first table */
} Statement;

static Statement *statement;

/* The table that now points at our copy of its methods.  Our reference keeps its cache entry. */
static Relation diverted;
static const TableAmRoutine *original_method;
static TableAmRoutine diverting_method;

/*
 * The server gives each table a transaction, and makes the first change of the search
 * path in it.  Any later change comes from an index expression, and must be ignored.
 */
static bool transaction_is_seen;

static GucStringCheckHook next_path_check;
static post_parse_analyze_hook_type next_analyze_hook;

/* A background worker may run a statement without a portal.  Nothing is handed over then. */
static const VacuumStmt *
running_vacuum(void)
{
	const Node *node;

	if (ActivePortal == NULL || list_length(ActivePortal->stmts) != 1)
		return NULL;
	node = linitial_node(PlannedStmt, ActivePortal->stmts)->utilityStmt;
	return node != NULL && IsA(node, VacuumStmt) ? (const VacuumStmt *) node : NULL;
}

static void
forget_statement(void *argument)
{
	statement = NULL;
}

static Statement *
running_statement(void)
{
	Assert(running_vacuum() != NULL);
	if (statement == NULL)
	{
		statement = MemoryContextAllocZero(PortalContext, sizeof(Statement));
		statement->at_end.func = forget_statement;
		MemoryContextRegisterResetCallback(PortalContext, &statement->at_end);
	}
	return statement;
}

void
handover_decline(void)
{
	if (running_vacuum() != NULL)
		running_statement()->declined = true;
}

/* The engine sizes its own rings unless the user chose a size, which only the statement shows. */
static void
prepare_for_first_table(BufferAccessStrategy server_ring)
{
	MemoryContext memory = MemoryContextSwitchTo(PortalContext);

	engine_default_options(&statement->options);
	foreach_node(DefElem, option, running_vacuum()->options)
	{
		if (strcmp(option->defname, "buffer_usage_limit") == 0)
			statement->options.ring_kilobytes =
				GetAccessStrategyBufferCount(server_ring) * (BLCKSZ / 1024);
	}
	statement->repeats = repeats_create(running_vacuum());
	MemoryContextSwitchTo(memory);
}

static void
explain_horizon(uint32 flags)
{
	if ((flags & VACOPT_VERBOSE) && !(flags & VACOPT_SKIP_DATABASE_STATS))
		ereport(INFO, errmsg("pg_upkeep: the update of datfrozenxid is left to stock VACUUM, "
							 "because another extension must get the statement unchanged"));
}

static void
end_diversion(bool release)
{
	Relation table = diverted;

	if (table == NULL)
		return;
	diverted = NULL;
	table->rd_tableam = original_method;
	if (release)
		RelationClose(table);
}

static void
vacuum_diverted_table(Relation table, CompatVacuumParams *params, BufferAccessStrategy server_ring)
{
	Assert(table == diverted && statement != NULL && !statement->declined);
	end_diversion(true);

	if (eligibility_leaves_to_stock(table, params->options))
	{
		table_relation_vacuum(table, params, server_ring);
		return;
	}

	if (statement->repeats == NULL)
	{
		prepare_for_first_table(server_ring);
		explain_horizon(params->options);
	}
	if (repeats_is_needless(statement->repeats, table, params))
		return;

	statement->options.params = *params;
	stock_pace_suspend();
	table_run_engine(table, &statement->options, NULL);

	/* The engine has switched the cost delay off, and the rest of the statement needs it. */
	cost_restore();
	stock_pace_resume();
}

/*
 * Lists the tables on which this process holds VACUUM's lock.  That mode never takes
 * the fast path, so every such lock is in this process's lists in shared memory.
 */
static int
list_locked_tables(Oid *tables)
{
	int count = 0;

	for (int i = 0; i < NUM_LOCK_PARTITIONS; i++)
	{
		dlist_iter each;

		/* Other processes move only weaker locks into our lists, so this test needs no lock. */
		if (dlist_is_empty(&MyProc->myProcLocks[i]))
			continue;

		LWLockAcquire(LockHashPartitionLockByIndex(i), LW_SHARED);
		dlist_foreach(each, &MyProc->myProcLocks[i])
		{
			const PROCLOCK *held = dlist_container(PROCLOCK, procLink, each.cur);
			const LOCKTAG *tag = &held->tag.myLock->tag;

			if (tag->locktag_type == LOCKTAG_RELATION &&
				(held->holdMask & LOCKBIT_ON(ShareUpdateExclusiveLock)) &&
				count < MOST_LOCKED_TABLES)
				tables[count++] = tag->locktag_field2;
		}
		LWLockRelease(LockHashPartitionLockByIndex(i));
	}
	return count;
}

/*
 * Finds the table that the server is about to vacuum, and points it at our methods.
 * Of the tables that the server has locked, that is the only one which it also has
 * open.
 */
static void
begin_diversion(void)
{
	Oid tables[MOST_LOCKED_TABLES];
	int count = list_locked_tables(tables);

	Assert(diverted == NULL && IsTransactionState());
	for (int i = 0; i < count; i++)
	{
		Relation table = RelationIdGetRelation(tables[i]);

		if (table == NULL)
			continue;

		/* One reference is ours, and a catalog that is nailed into the cache always has another. */
		if (table->rd_tableam != NULL && table->rd_refcnt > (table->rd_isnailed ? 2 : 1))
		{
			original_method = table->rd_tableam;
			diverting_method = *original_method;
			diverting_method.relation_vacuum = vacuum_diverted_table;
			table->rd_tableam = &diverting_method;
			diverted = table;
			return;
		}
		RelationClose(table);
	}
}

static bool
server_is_about_to_vacuum(void)
{
	return MyProc != NULL && (MyProc->statusFlags & PROC_IN_VACUUM) && !transaction_is_seen &&
		   InSecurityRestrictedOperation();
}

static bool
check_search_path_and_divert(char **value, void **extra, GucSource source)
{
	if (next_path_check != NULL && !next_path_check(value, extra, source))
		return false;

	if (server_is_about_to_vacuum())
	{
		transaction_is_seen = true;
		if (upkeep_enabled && running_vacuum() != NULL && !running_statement()->declined)
			begin_diversion();
	}
	return true;
}

/*
 * The server never calls our vacuum function with PROCESS_MAIN false, or after an
 * error, so the diversion must be undone here.  An abort drops our reference by
 * itself.
 */
static void
at_transaction_end(XactEvent event, void *argument)
{
	end_diversion(event == XACT_EVENT_PRE_COMMIT);
	transaction_is_seen = false;
}

/* Installs the check function, but only once another extension has a utility hook too. */
void
handover_prepare(void)
{
	static bool prepared = false;
	GucStringCheckHook *path_check;

	if (prepared || !chain_is_shared())
		return;
	path_check = compat_string_check_hook("search_path");
	RegisterXactCallback(at_transaction_end, NULL);
	next_path_check = *path_check;
	*path_check = check_search_path_and_divert;
	prepared = true;

	/* An index expression may have loaded the other library in the middle of a table's vacuum. */
	transaction_is_seen = (MyProc->statusFlags & PROC_IN_VACUUM) != 0;
}

/* TimescaleDB loads itself in this hook, so we look for other libraries after calling the next. */
static void
after_parse_analysis(ParseState *state, Query *query, CompatJumbleState *jumble)
{
	if (next_analyze_hook != NULL)
		next_analyze_hook(state, query, jumble);
	handover_prepare();
}

void
handover_install_hook(void)
{
	next_analyze_hook = post_parse_analyze_hook;
	post_parse_analyze_hook = after_parse_analysis;
}
