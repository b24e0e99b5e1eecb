/*
 * maintain.c
 *	  Maintains one table: vacuums it, by the engine or by stock, and then analyzes it.
 *
 * The VACUUM statement and the scheduler's jobs both enter here.  Stock's part is
 * done by the server's vacuum(), which locks the table and checks privileges itself.
 * No utility hook sees that call.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "command/maintain.h"
#include "command/table.h"
#include "compat/command.h"
#include "evidence/work.h"
#include "settings.h"
#include "throttle/stock_pace.h"

Maintenance
maintain_defaults(void)
{
	Maintenance maintenance = {.memory = CurrentMemoryContext};

	engine_default_options(&maintenance.engine);
	return maintenance;
}

typedef struct ServerCall
{
	List *targets;
	VacuumParams *params;
	BufferAccessStrategy ring;
	MemoryContext memory;
} ServerCall;

static void
call_vacuum(void *argument)
{
	ServerCall *call = argument;

	PushActiveSnapshot(GetTransactionSnapshot());
	vacuum(call->targets, call->params, call->ring, call->memory, true);
}

/* The server does not tell how many pages and rows it has dealt with. */
static void
call_and_count(ServerCall *call)
{
	TimestampTz started = GetCurrentTimestamp();
	int64 dirtied = pgBufferUsage.shared_blks_dirtied;
	uint64 wal_bytes = pgWalUsage.wal_bytes;
	double paused =
		stock_pace_run(call_vacuum, call, (call->params->options & VACOPT_VERBOSE) != 0);

	work_add(&(Work){{
		[WORK_STOCK_RUNS] = 1,
		[WORK_PAGES_DIRTIED] = pgBufferUsage.shared_blks_dirtied - dirtied,
		[WORK_WAL_BYTES] = (int64) (pgWalUsage.wal_bytes - wal_bytes),
		[WORK_MICROSECONDS] = GetCurrentTimestamp() - started,
		[WORK_PAUSED_MICROSECONDS] = (int64) (paused * USECS_PER_SEC),
	}});
}

/* The server may end the open transaction and its snapshot.  It then leaves another open. */
static void
call_server(VacuumRelation *target, const Maintenance *maintenance, VacuumParams *params)
{
	int ring_kilobytes = maintenance->engine.ring_kilobytes;
	MemoryContext memory =
		AllocSetContextCreate(maintenance->memory, "pg_upkeep table", ALLOCSET_DEFAULT_SIZES);
	ServerCall call = {.params = params, .memory = memory};

	Assert(IsTransactionState());
	if (ring_kilobytes == RING_AUTOMATIC)
		ring_kilobytes = VacuumBufferUsageLimit;

	/* Stock's parallel workers cannot be paced. */
	if (upkeep_max_slowdown > 0)
		params->nworkers = -1;

	MemoryContextSwitchTo(memory);
	call.targets = list_make1(target);
	call.ring = GetAccessStrategyWithSize(BAS_VACUUM, ring_kilobytes);
	call_and_count(&call);
	if (ActiveSnapshotSet())
		PopActiveSnapshot();
	MemoryContextSwitchTo(CurTransactionContext);
	MemoryContextDelete(memory);
}

/* This includes the ANALYZE, if one is asked for. */
static void
vacuum_by_stock(VacuumRelation *target, const Maintenance *maintenance)
{
	VacuumParams params = maintenance->engine.params;

	params.options |= VACOPT_SKIP_DATABASE_STATS;
	compat_complete_stock_params(&params);
	StartTransactionCommand();
	call_server(target, maintenance, &params);
	CommitTransactionCommand();
}

/* Returns false if the table is known to have been skipped for its lock. */
static bool
analyze(VacuumRelation *target, const Maintenance *maintenance)
{
	VacuumParams params = {.options = maintenance->engine.params.options &
									  (VACOPT_ANALYZE | VACOPT_VERBOSE | VACOPT_SKIP_LOCKED)};
	bool skipped;

	compat_silence_analyze(&params);
	StartTransactionCommand();

	/* The server would skip an unnamed table without a word, so we try the lock first. */
	skipped = (params.options & VACOPT_SKIP_LOCKED) && target->relation == NULL &&
			  !ConditionalLockRelationOid(target->oid, ShareUpdateExclusiveLock);
	if (!skipped)
		call_server(target, maintenance, &params);
	CommitTransactionCommand();
	return !skipped;
}

bool
maintain_table(VacuumRelation *target, const Maintenance *maintenance, EngineTotals *totals)
{
	uint32 flags = maintenance->engine.params.options;
	TableOutcome outcome;

	Assert(!IsTransactionOrTransactionBlock() && OidIsValid(target->oid));
	Assert((flags & (VACOPT_VACUUM | VACOPT_ANALYZE)) && !(flags & VACOPT_FULL));
	if (!(flags & VACOPT_VACUUM))
		return analyze(target, maintenance);

	outcome = table_vacuum(target->oid, target->relation, &maintenance->engine, totals);
	if (outcome == TABLE_SKIPPED || (outcome == TABLE_FOR_STOCK && maintenance->engine_only))
		return false;

	if (outcome == TABLE_FOR_STOCK)
		vacuum_by_stock(target, maintenance);
	else if (flags & VACOPT_ANALYZE)
		(void) analyze(target, maintenance);
	return true;
}
