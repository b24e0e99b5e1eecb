/*
 * engine.c
 *	  Leads the vacuum of one table through its phases.
 *
 * README.md has a map of this folder, its glossary, and the safety argument.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/freespace.h"
#include "utils/guc_tables.h"

#include "compat/vacuum.h"
#include "settings.h"
#include "vacuum/engine.h"
#include "vacuum/heap/estimate.h"
#include "vacuum/heap/finish.h"
#include "vacuum/heap/scan.h"
#include "vacuum/index/indexes.h"
#include "vacuum/report.h"
#include "vacuum/run/stream.h"
#include "vacuum/setup.h"
#include "vacuum/truncate.h"

/* Stock's limit on the dead items that may be left for a later vacuum. */
#define MAX_BYPASS_BYTES (32 * 1024 * 1024)

typedef struct Leader
{
	const VacuumParams *params;
	Process *process;
	HeapWork *heap;
	IndexWork *indexes;
	CleanPages clean;
	Outcome outcome;
} Leader;

void
engine_default_options(EngineOptions *options)
{
	static const struct config_generic *ring_setting;

	if (ring_setting == NULL)
		ring_setting = get_config_handle("vacuum_buffer_usage_limit");

	*options = (EngineOptions){
		.params =
			{
				.options = VACOPT_VACUUM | VACOPT_PROCESS_MAIN | VACOPT_PROCESS_TOAST,
				.freeze_min_age = -1,
				.freeze_table_age = -1,
				.multixact_freeze_min_age = -1,
				.multixact_freeze_table_age = -1,
				.COMPAT_LOG_MIN_DURATION = -1,
				.index_cleanup = VACOPTVALUE_UNSPECIFIED,
				.truncate = VACOPTVALUE_UNSPECIFIED,
			},
		.ring_kilobytes =
			ring_setting->source == PGC_S_DEFAULT ? RING_AUTOMATIC : VacuumBufferUsageLimit,
		.write_once = upkeep_write_once,
		.cost = cost_from_settings(),
		.serial_ring = palloc0(sizeof(LastingRing)),
	};
	options->serial_ring->memory = CurrentMemoryContext;
}

static void
run_heap_phase(Process *process, Phase phase)
{
	if (process->terms->workers_for_heap)
		crew_launch(process->crew);
	crew_run(process->crew, phase);
}

/* Scans until the table is done or the dead items are full. */
static void
scan_heap(Leader *leader)
{
	/* A process also stops when the room that is left is promised to others. */
	do
		run_heap_phase(leader->process, PHASE_SCAN);
	while (!scan_is_complete(leader->heap) && !dead_items_is_full(leader->process->dead_items));
}

static bool
should_bypass_indexes(const Leader *leader)
{
	DeadItems *items = leader->process->dead_items;

	return leader->params->index_cleanup == VACOPTVALUE_AUTO && leader->indexes->rounds == 0 &&
		   scan_is_complete(leader->heap) && dead_items_bytes(items) < MAX_BYPASS_BYTES &&
		   plan_bypass_indexes(dead_items_pages(items), leader->process->terms->table_pages);
}

/* Returns whether every index has dropped the noted items. */
static bool
vacuum_indexes(Leader *leader)
{
	Process *process = leader->process;

	if (should_bypass_indexes(leader))
	{
		leader->outcome.bypassed_indexes = true;
		return false;
	}
	tick_check(&process->tick);
	if (failsafe_has_fired(&process->failsafe))
		return false;

	finish_log_conflict(leader->heap);
	return indexes_drop_noted_items(leader->indexes);
}

/* Empties the dead items, and makes the space that this frees available. */
static void
run_round(Leader *leader)
{
	Process *process = leader->process;
	bool dropped;

	Assert(process->terms->collects_dead_items);
	dead_items_seal(process->dead_items);
	dropped = vacuum_indexes(leader);

	progress_enter(process->progress, PHASE_FINISH);
	finish_begin(leader->heap, dropped);
	run_heap_phase(process, PHASE_FINISH);

	if (!scan_is_complete(leader->heap))
		FreeSpaceMapVacuumRange(process->table, 0, process->terms->table_pages);

	progress_count_emptying(process->progress);
	dead_items_reset(process->dead_items);
	ledgers_end_round(leader->heap->ledgers);
	progress_begin_round(process->progress);
}

static void
vacuum_heap(Leader *leader)
{
	Process *process = leader->process;
	BlockNumber pages = process->terms->table_pages;

	if (pages == 0)
		return;

	progress_enter(process->progress, PHASE_SCAN);
	estimate_count_clean_pages(process, &leader->clean);
	scan_begin(leader->heap);
	for (;;)
	{
		scan_heap(leader);
		if (dead_items_pages(process->dead_items) > 0)
			run_round(leader);
		if (scan_is_complete(leader->heap))
			break;
		progress_enter(process->progress, PHASE_SCAN);
	}

	FreeSpaceMapVacuumRange(process->table, 0, pages);
}

static int64
count_dead_rows_left(const Process *process)
{
	Tally total = tallies_total(process->tallies);

	return total.of[RECENTLY_DEAD_TUPLES] + total.of[MISSED_TUPLES];
}

static void
count_rows(Leader *leader)
{
	Outcome *outcome = &leader->outcome;

	outcome->sampled_pages = estimate_pages_read(&leader->clean);
	outcome->live_tuples = estimate_live_rows(leader->process, &leader->clean);
	outcome->remaining_tuples =
		Max(outcome->live_tuples, 0) + (double) count_dead_rows_left(leader->process);
}

static bool
cleans_indexes(const Leader *leader)
{
	return leader->indexes->count > 0 && leader->params->index_cleanup != VACOPTVALUE_DISABLED &&
		   !failsafe_has_fired(&leader->process->failsafe);
}

/* The flags decide whether a GIN index gets new statistics, so they say what stock's would. */
static void
clean_up_indexes(Leader *leader)
{
	indexes_clean_up(leader->indexes,
					 (HeapCount){
						 .tuples = leader->outcome.remaining_tuples,
						 .is_estimate = estimate_stock_skips_pages(&leader->clean),
						 .is_sampled = estimate_sampled_gaps(leader->process, &leader->clean),
					 });
}

static void
update_table_statistics(Leader *leader, const Ledger *total, TimestampTz started)
{
	const Process *process = leader->process;
	Outcome *outcome = &leader->outcome;
	bool advance =
		ledger_allows_advance(total, process->terms->table_pages, process->position.table_name);
	bool xid_advanced;
	bool multixact_advanced;
	BlockNumber visible;
	BlockNumber frozen;

	Assert(!IsInParallelMode());
	visibilitymap_count(process->table, &visible, &frozen);
	visible = Min(visible, outcome->remaining_pages);

	compat_update_relstats(process->table, outcome->remaining_pages, outcome->live_tuples, visible,
						   Min(frozen, visible), leader->indexes->count > 0,
						   advance ? total->oldest_xid : InvalidTransactionId,
						   advance ? total->oldest_multixact : InvalidMultiXactId, &xid_advanced,
						   &multixact_advanced, false);
	compat_report_vacuum(process->table, (PgStat_Counter) Max(outcome->live_tuples, 0),
						 count_dead_rows_left(process), started);

	outcome->new_frozen_xid = xid_advanced ? total->oldest_xid : InvalidTransactionId;
	outcome->new_min_multixact = multixact_advanced ? total->oldest_multixact : InvalidMultiXactId;
}

static void
run_phases(Leader *leader, TimestampTz started)
{
	Process *process = leader->process;
	Ledger total;

	tick_check(&process->tick);
	vacuum_heap(leader);
	count_rows(leader);
	if (cleans_indexes(leader))
		clean_up_indexes(leader);

	/* Catalogs cannot be updated in parallel mode. */
	crew_dismiss(process->crew);
	tick_last(&process->tick);
	if (cleans_indexes(leader))
		indexes_update_statistics(leader->indexes);

	total = ledgers_merge(leader->heap->ledgers);
	if (leader->params->truncate == VACOPTVALUE_ENABLED && !failsafe_has_fired(&process->failsafe))
		leader->outcome.remaining_pages = truncate_empty_tail(process, &total);

	progress_enter(process->progress, PHASE_NONE);
	update_table_statistics(leader, &total, started);
	pgstat_progress_end_command();
}

void
engine_vacuum(Relation table, const EngineOptions *options, EngineTotals *totals)
{
	Report report = report_start_clock(&options->params);
	Setup setup = setup_vacuum(table, options);
	Process *process = &setup.parts->process;
	Leader leader = {
		.params = &options->params,
		.process = process,
		.heap = &setup.parts->heap,
		.indexes = &setup.parts->indexes,
		.outcome.remaining_pages = process->terms->table_pages,
		.outcome.bypassed_indexes = options->params.index_cleanup == VACOPTVALUE_DISABLED,
	};

	progress_begin(process->progress);
	report_start(process);
	position_push_context(&process->position);
	PG_TRY();
	{
		throttle_begin(&process->throttle);
		run_phases(&leader, report.started);
		leader.outcome.workers_launched = launch_most_workers(setup.launch);
		report_end(&report, setup.parts, &leader.outcome, totals);
	}
	PG_FINALLY();
	{
		stream_let_go();
		failsafe_end();
		throttle_end();
	}
	PG_END_TRY();
	position_pop_context(&process->position);
	setup_release(&setup);
}
