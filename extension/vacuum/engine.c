/*
 * engine.c
 *	  Leads the vacuum of one table through its phases.
 *
 * The files of this directory (README.md has the safety argument):
 *
 *	engine.c		the order of the phases, and the table's new statistics
 *	setup.c			the facts about the table; memory, workers and ring
 *	plan.c			decisions, without side effects
 *	state.c			what the processes share
 *	attempt.c		steps that may fail without failing the vacuum
 *	launch.c		starting workers, and doing without those that cannot start
 *	crew.c			running a phase in all processes
 *	ranges.c		which process gets which pages
 *	scan.c			first phase: which pages to read, and what to do with each
 *	indexes.c		second phase, and the final cleanup
 *	assist.c		idle processes help with another's B-tree
 *	finish.c		third phase: back to the noted pages
 *	truncate.c		the empty tail
 *	estimate.c		the number of rows, although pages are skipped
 *	reader.c		reading pages for a phase
 *	read_ahead.c	large reads for a cold table
 *	dead_items.c	the store of noted line pointers
 *	survey.c		finding dead items without writing
 *	page.c			pruning, freeing or passing over one page
 *	simple_page.c	the same, faster, for the commonest pages
 *	hints.c			hint bits without a page image
 *	xid_status.c	transaction outcomes without hint bits
 *	visibility.c	the visibility map
 *	free_space.c	the free space map
 *	pace.c			cost delay and failsafe
 *	brake.c			limits on the WAL rate and on standbys' lag
 *	index_brake.c	making an index obey those limits
 *	write_behind.c	getting WAL to the disk early
 *	progress.c		the progress view, and error context
 *	report.c		VERBOSE
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/visibilitymap.h"
#include "miscadmin.h"
#include "storage/freespace.h"

#include "compat/vacuum.h"
#include "vacuum/run/crew.h"
#include "vacuum/heap/estimate.h"
#include "vacuum/heap/finish.h"
#include "vacuum/index/indexes.h"
#include "vacuum/run/pace.h"
#include "vacuum/run/progress.h"
#include "vacuum/run/ranges.h"
#include "vacuum/report.h"
#include "vacuum/setup.h"
#include "vacuum/truncate.h"

/* Stock's limit on the dead items that may be left for a later vacuum. */
#define MAX_BYPASS_BYTES (32 * 1024 * 1024)

static void
run_heap_phase(Vacuum *vacuum, Phase phase)
{
	if (vacuum->leader->workers_for_scan)
		crew_launch(vacuum);
	crew_run(vacuum, phase);
}

/* Scans until the table is done or the dead items are full. */
static void
scan_heap(Vacuum *vacuum)
{
	/* A process also stops when the room that is left is promised to others. */
	do
		run_heap_phase(vacuum, PHASE_SCAN);
	while (ranges_remain(vacuum) && !dead_items_is_full(vacuum->dead_items));
}

static bool
should_bypass_indexes(const Vacuum *vacuum)
{
	return vacuum->leader->options->params.index_cleanup == VACOPTVALUE_AUTO &&
		   vacuum->leader->index_rounds == 0 && !ranges_remain(vacuum) &&
		   dead_items_bytes(vacuum->dead_items) < MAX_BYPASS_BYTES &&
		   plan_bypass_indexes(dead_items_pages(vacuum->dead_items), vacuum->shared->table_pages);
}

/* Returns whether every index has dropped the noted items. */
static bool
vacuum_indexes(Vacuum *vacuum)
{
	Leader *leader = vacuum->leader;
	bool complete;

	if (should_bypass_indexes(vacuum))
		leader->vacuums_indexes = false;
	else
		pace_check(vacuum);
	if (!leader->vacuums_indexes)
		return false;

	finish_log_conflict_horizon(vacuum);
	progress_enter(vacuum, PHASE_INDEXES);
	vacuum->shared->heap_tuples = vacuum->table->rd_rel->reltuples;
	vacuum->shared->heap_tuples_estimated = true;
	complete = indexes_run(vacuum, PHASE_INDEXES);
	leader->index_rounds++;
	return complete;
}

static void
finish_noted_pages(Vacuum *vacuum, bool free_items)
{
	Range *rest_of_scan = ranges_save(vacuum);

	progress_enter(vacuum, PHASE_FINISH);
	vacuum->shared->free_noted_items = free_items;
	ranges_start(vacuum, dead_items_pages(vacuum->dead_items));
	run_heap_phase(vacuum, PHASE_FINISH);
	ranges_restore(vacuum, rest_of_scan, vacuum->shared->table_pages);
}

/* Empties the dead items, and makes the space that this frees available. */
static void
run_round(Vacuum *vacuum)
{
	DeadItems *items = vacuum->dead_items;

	dead_items_seal(items);
	finish_noted_pages(vacuum, vacuum_indexes(vacuum));

	if (ranges_remain(vacuum))
		FreeSpaceMapVacuumRange(vacuum->table, 0, vacuum->shared->table_pages);

	dead_items_reset(items);
	for (int seat = 0; seat < vacuum->shared->seat_count; seat++)
		vacuum->seats[seat].tally.conflict_horizon = InvalidTransactionId;
	vacuum->leader->at_round_start = state_total(vacuum);
}

static void
vacuum_heap(Vacuum *vacuum)
{
	BlockNumber pages = vacuum->shared->table_pages;

	if (pages == 0)
		return;

	progress_enter(vacuum, PHASE_SCAN);
	estimate_count_clean_pages(vacuum);
	ranges_start(vacuum, pages);
	for (;;)
	{
		scan_heap(vacuum);
		if (dead_items_pages(vacuum->dead_items) > 0)
			run_round(vacuum);
		if (!ranges_remain(vacuum))
			break;
		progress_enter(vacuum, PHASE_SCAN);
	}

	FreeSpaceMapVacuumRange(vacuum->table, 0, pages);
}

static void
clean_up_indexes(Vacuum *vacuum)
{
	const CleanPages *clean = &vacuum->leader->clean;

	if (vacuum->shared->index_count == 0 || !vacuum->leader->cleans_indexes)
		return;

	progress_enter(vacuum, PHASE_CLEANUP);
	vacuum->shared->heap_tuples = vacuum->leader->remaining_tuples;

	/* This decides whether a GIN index gets new statistics, so it is what stock would say. */
	vacuum->shared->heap_tuples_estimated = clean->in_long_runs > 0;
	vacuum->shared->heap_tuples_sampled =
		clean->in_gaps > 0 && !clean->plan.counts_gaps && state_total(vacuum).skipped_pages > 0;
	(void) indexes_run(vacuum, PHASE_CLEANUP);
}

/* An XID on a page that nobody looked at would be lost when the commit log is truncated. */
static bool
may_advance_horizon(const Vacuum *vacuum, const Tally *total)
{
	int64 accounted = total->settled_pages + total->skipped_pages;

	if (accounted == vacuum->shared->table_pages)
		return total->skipped_unfrozen_pages == 0;

	ereport(WARNING, errcode(ERRCODE_INTERNAL_ERROR),
			errmsg("not advancing relfrozenxid of table \"%s\"", vacuum->table_name),
			errdetail("The vacuum accounted for %lld of its %u pages.", (long long) accounted,
					  vacuum->shared->table_pages),
			errhint("This is a bug in pg_upkeep. Vacuum the table with pg_upkeep.enabled = off."));
	return false;
}

static void
update_table_statistics(Vacuum *vacuum, const Tally *total)
{
	Leader *leader = vacuum->leader;
	Relation table = vacuum->table;
	bool advance = may_advance_horizon(vacuum, total);
	BlockNumber visible;
	BlockNumber frozen;

	visibilitymap_count(table, &visible, &frozen);
	visible = Min(visible, leader->remaining_pages);

	compat_update_relstats(table, leader->remaining_pages, leader->live_tuples, visible,
						   Min(frozen, visible), vacuum->shared->index_count > 0,
						   advance ? total->oldest_xid : InvalidTransactionId,
						   advance ? total->oldest_multixact : InvalidMultiXactId,
						   &leader->frozen_xid_advanced, &leader->min_multixact_advanced, false);
	compat_report_vacuum(RelationGetRelid(table), table->rd_rel->relisshared,
						 (PgStat_Counter) Max(leader->live_tuples, 0),
						 total->recently_dead_tuples + total->missed_tuples, leader->started);
}

static void
run_phases(Vacuum *vacuum, EngineTotals *totals)
{
	Leader *leader = vacuum->leader;
	Tally total;

	pace_check(vacuum);
	vacuum_heap(vacuum);

	total = state_total(vacuum);
	leader->live_tuples = estimate_live_rows(vacuum, &total);
	leader->remaining_tuples =
		Max(leader->live_tuples, 0) + (double) (total.recently_dead_tuples + total.missed_tuples);
	clean_up_indexes(vacuum);

	/* Catalogs cannot be updated in parallel mode. */
	crew_dismiss(vacuum);
	pace_check(vacuum);
	pace_settle(vacuum);
	if (leader->cleans_indexes)
		indexes_update_statistics(vacuum);
	if (leader->options->params.truncate == VACOPTVALUE_ENABLED && !VacuumFailsafeActive)
		truncate_empty_tail(vacuum, &total);

	progress_enter(vacuum, PHASE_NONE);
	total = state_total(vacuum);
	update_table_statistics(vacuum, &total);
	pgstat_progress_end_command();
	report_end(vacuum, &total, totals);
}

void
engine_vacuum(Relation table, const EngineOptions *options, EngineTotals *totals)
{
	Vacuum *vacuum = palloc0(sizeof(Vacuum));

	vacuum->leader = palloc0(sizeof(Leader));
	vacuum->leader->options = options;
	report_start_clock(vacuum->leader);
	setup_vacuum(vacuum, table);

	progress_begin(vacuum);
	report_start(vacuum);
	progress_push_error_context(vacuum);
	PG_TRY();
	{
		pace_begin(vacuum);
		run_phases(vacuum, totals);
	}
	PG_FINALLY();
	{
		pace_end();
	}
	PG_END_TRY();
	error_context_stack = vacuum->error_context.previous;

	vac_close_indexes(vacuum->shared->index_count, vacuum->indexes, NoLock);
	if (vacuum->leader->segment != NULL)
		dsm_detach(vacuum->leader->segment);
}
