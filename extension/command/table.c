/*
 * table.c
 *	  The gate through which every table reaches the engine.
 *
 * The engine may assume what is arranged here: a transaction of its own that is
 * flagged PROC_IN_VACUUM, ShareUpdateExclusiveLock, checked privileges, and the
 * owner's identity with a restricted search path.  When the server runs the
 * statement, it has arranged the same before it hands a table over.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "command/eligibility.h"
#include "command/table.h"
#include "compat/vacuum.h"
#include "settings.h"

#define TABLE_LOCK ShareUpdateExclusiveLock

static bool running = false;

bool
table_vacuum_is_running(void)
{
	return running;
}

/*
 * PROC_IN_VACUUM lets other vacuums ignore our snapshot.  It has to be set before the
 * snapshot is taken.  Workers inherit it with the snapshot, and a removal cutoff that
 * first counted us and later ignored us could appear to move backwards.
 */
static void
begin_vacuum_transaction(bool against_wraparound)
{
	Assert(!IsTransactionOrTransactionBlock());
	StartTransactionCommand();

	LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
	MyProc->statusFlags |= PROC_IN_VACUUM | (against_wraparound ? PROC_VACUUM_FOR_WRAPAROUND : 0);
	ProcGlobal->statusFlags[MyProc->pgxactoff] = MyProc->statusFlags;
	LWLockRelease(ProcArrayLock);

	PushActiveSnapshot(GetTransactionSnapshot());
	CHECK_FOR_INTERRUPTS();
}

static void
end_vacuum_transaction(Relation table)
{
	if (table != NULL)
		relation_close(table, NoLock);
	PopActiveSnapshot();
	CommitTransactionCommand();
}

/* Returns NULL, after any warning that is due, if the table is to be skipped. */
static Relation
open_table(Oid table_id, RangeVar *name, Oid privileges_of, uint32 options)
{
	Relation table = vacuum_open_relation(table_id, name, options, false, TABLE_LOCK);

	if (table != NULL &&
		(!vacuum_is_permitted_for_relation(privileges_of, table->rd_rel, options) ||
		 RELATION_IS_OTHER_TEMP(table)))
	{
		relation_close(table, TABLE_LOCK);
		return NULL;
	}
	return table;
}

void
table_run_engine(Relation table, const EngineOptions *options, EngineTotals *totals)
{
	Assert(!running && !IsInParallelMode() && eligibility_admits(table->rd_rel));
	Assert((MyProc->statusFlags & PROC_IN_VACUUM) && ActiveSnapshotSet());
	Assert(CheckRelationLockedByMe(table, TABLE_LOCK, false));
	Assert(InSecurityRestrictedOperation() && GetUserId() == table->rd_rel->relowner);

	running = true;
	PG_TRY();
	{
		engine_vacuum(table, options, totals);
	}
	PG_FINALLY();
	{
		running = false;
	}
	PG_END_TRY();
	upkeep_tables_vacuumed++;
}

static void
apply_storage_parameters(Relation table, VacuumParams *params)
{
	const StdRdOptions *stored = (StdRdOptions *) table->rd_options;

	if (params->truncate == VACOPTVALUE_UNSPECIFIED)
		params->truncate =
			compat_table_allows_truncation(table) ? VACOPTVALUE_ENABLED : VACOPTVALUE_DISABLED;

	if (params->index_cleanup != VACOPTVALUE_UNSPECIFIED)
		return;
	if (stored == NULL || stored->vacuum_index_cleanup == STDRD_OPTION_VACUUM_INDEX_CLEANUP_AUTO)
		params->index_cleanup = VACOPTVALUE_AUTO;
	else if (stored->vacuum_index_cleanup == STDRD_OPTION_VACUUM_INDEX_CLEANUP_ON)
		params->index_cleanup = VACOPTVALUE_ENABLED;
	else
		params->index_cleanup = VACOPTVALUE_DISABLED;
}

/* After an error, aborting the transaction restores the user and the settings. */
static void
run_engine_as_owner(Relation table, const EngineOptions *common, EngineTotals *totals)
{
	EngineOptions options = *common;
	Oid user;
	int security;
	int settings_level;

	apply_storage_parameters(table, &options.params);

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(table->rd_rel->relowner, security | SECURITY_RESTRICTED_OPERATION);
	settings_level = NewGUCNestLevel();
	RestrictSearchPath();

	table_run_engine(table, &options, totals);

	AtEOXact_GUC(false, settings_level);
	SetUserIdAndSecContext(user, security);
}

/* The caller's session lock on the owning table keeps the TOAST table in place. */
static void
vacuum_toast(Oid toast_id, Oid owner_id, const EngineOptions *options, EngineTotals *totals)
{
	Relation toast;

	Assert(CheckRelationOidLockedByMe(owner_id, TABLE_LOCK, false));
	begin_vacuum_transaction(options->params.is_wraparound);
	toast = open_table(toast_id, NULL, owner_id, options->params.options);
	if (toast != NULL)
		run_engine_as_owner(toast, options, totals);
	end_vacuum_transaction(toast);
}

/*
 * Vacuums a table and its TOAST table, each in a transaction of its own; none
 * may be open.  With a name, a table that is locked or gone draws a warning.
 * What was done is added to totals, which may be NULL.
 */
TableOutcome
table_vacuum(Oid table_id, RangeVar *name, const EngineOptions *options, EngineTotals *totals)
{
	uint32 flags = options->params.options;
	Relation table;
	LockRelId session_lock;
	Oid toast_id;

	begin_vacuum_transaction(options->params.is_wraparound);
	table = open_table(table_id, name, table_id, flags);
	if (table == NULL)
	{
		end_vacuum_transaction(NULL);
		return TABLE_SKIPPED;
	}

	if (eligibility_leaves_to_stock(table, flags))
	{
		end_vacuum_transaction(table);
		return TABLE_FOR_STOCK;
	}

	session_lock = table->rd_lockInfo.lockRelId;
	toast_id = (flags & VACOPT_PROCESS_TOAST) ? table->rd_rel->reltoastrelid : InvalidOid;
	if (OidIsValid(toast_id))
		LockRelationIdForSession(&session_lock, TABLE_LOCK);

	if (flags & VACOPT_PROCESS_MAIN)
		run_engine_as_owner(table, options, totals);
	end_vacuum_transaction(table);

	if (OidIsValid(toast_id))
	{
		vacuum_toast(toast_id, table_id, options, totals);
		UnlockRelationIdForSession(&session_lock, TABLE_LOCK);
	}
	return TABLE_VACUUMED;
}
