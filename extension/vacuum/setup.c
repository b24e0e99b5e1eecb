/*
 * setup.c
 *	  Gathers the facts about a table, and prepares its vacuum accordingly.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/multixact.h"
#include "access/visibilitymap.h"
#include "miscadmin.h"
#include "optimizer/paths.h"
#include "postmaster/autovacuum.h"
#include "storage/bufmgr.h"

#include "compat/vacuum.h"
#include "observer.h"
#include "settings.h"
#include "vacuum/index/indexes.h"
#include "vacuum/run/segment.h"
#include "vacuum/setup.h"
#include "vacuum/worker.h"

/* Other sessions may give the scan more pages than the map showed at its start. */
#define PAGE_ALLOWANCE(expected) (4 * (uint64) (expected) + 4096)

/* With less, a vacuum would make too little progress in a round. */
#define LEAST_DEAD_ITEMS_SIZE ((Size) 64 * 1024)

/* With less room than this for each page, workers would cost extra index rounds. */
#define USUAL_BYTES_PER_PAGE 16

/* Is the age two thirds of that at which a vacuum becomes aggressive? */
static bool
is_old(int32 age, int table_age, int default_table_age, int max_age)
{
	return age > Min(table_age >= 0 ? table_age : default_table_age, max_age) / 3 * 2;
}

/*
 * The order matters.  A page that is added after the size is read, or changed
 * after its bits in the map are, can only hold XIDs that the cutoffs allow for.
 */
static void
plan_table(Relation table, const VacuumParams *params, Terms *terms)
{
	const struct VacuumCutoffs *cutoffs = &terms->cutoffs;
	TableFacts facts = {0};

	observe("cutoffs", InvalidBlockNumber);
	facts.skipping_disabled = (params->options & VACOPT_DISABLE_PAGE_SKIPPING) != 0;
	facts.aggressive =
		vacuum_get_cutoffs(table, params, &terms->cutoffs) || facts.skipping_disabled;
	facts.pages = RelationGetNumberOfBlocks(table);

	/* The last page is read whatever the map says. */
	if (facts.pages > 1)
		visibilitymap_count(table, &facts.visible_pages, &facts.frozen_pages);

	facts.freezable = TransactionIdPrecedes(cutoffs->relfrozenxid, cutoffs->FreezeLimit) ||
					  MultiXactIdPrecedes(cutoffs->relminmxid, cutoffs->MultiXactCutoff);
	facts.old =
		facts.freezable &&
		(is_old((int32) (cutoffs->OldestXmin - cutoffs->relfrozenxid), params->freeze_table_age,
				vacuum_freeze_table_age, autovacuum_freeze_max_age) ||
		 is_old((int32) (cutoffs->OldestMxact - cutoffs->relminmxid),
				params->multixact_freeze_table_age, vacuum_multixact_freeze_table_age,
				autovacuum_multixact_freeze_max_age));
	facts.eager_failure_rate = compat_eager_freeze_failure_rate(table);

	terms->table = RelationGetRelid(table);
	terms->table_pages = facts.pages;
	terms->aggressive = facts.aggressive;
	terms->scan = plan_scan(&facts);
}

/* The answer is kept, because asking takes longer than vacuuming a small table. */
static int
count_processors(void)
{
	static int count;

	if (count == 0)
		count = (int) sysconf(_SC_NPROCESSORS_ONLN);
	return count;
}

/* Will the dead items be too few for an index round, unless other sessions add to them? */
static bool
expects_bypass(const Terms *terms, const EngineOptions *options)
{
	return options->params.index_cleanup == VACOPTVALUE_AUTO &&
		   plan_bypass_indexes(terms->scan.expected_pages, terms->table_pages);
}

static void
plan_workers(Terms *terms, const EngineOptions *options, IndexSizes indexes)
{
	int requested = options->params.nworkers;
	int for_heap;
	int for_btree = 0;
	int for_indexes = Max(indexes.large_count - 1, 0);
	int wanted;

	if (requested < 0 || !IsUnderPostmaster || terms->table_pages == 0)
		return;

	for_heap =
		plan_heap_workers(terms->scan.expected_pages, upkeep_min_parallel_size, count_processors());
	if (indexes.largest_btree > 0 && !expects_bypass(terms, options))
		for_btree = plan_heap_workers(indexes.largest_btree,
									  Max(upkeep_min_parallel_size, min_parallel_index_scan_size),
									  count_processors());

	if (requested == 0)
		wanted = Max(Max(for_heap, for_btree), for_indexes);
	else
		wanted = for_heap > 0 || for_btree > 0 ? requested : Min(requested, for_indexes);

	terms->workers_for_heap = for_heap > 0;
	terms->workers_for_btree = for_btree > 0;
	terms->workers_planned =
		Min(Min(wanted, max_parallel_maintenance_workers), plan_most_workers(NBuffers));
}

static Size
allowed_memory(void)
{
	return (Size) maintenance_work_mem * 1024;
}

/* The sets of blocks come out of the same allowance. */
static Size
full_dead_items_size(const Terms *terms)
{
	uint64 pages = Min(PAGE_ALLOWANCE(terms->scan.expected_pages), terms->table_pages);
	Size for_marks = terms->mark_words > 0 ? board_size(terms) : 0;

	return dead_items_size(terms->collects_dead_items ? pages : 0,
						   allowed_memory() - Min(for_marks, allowed_memory() / 2));
}

/* If shared memory is short this takes less, or returns NULL: then there are no workers. */
static dsm_segment *
allocate_shared(Terms *terms)
{
	uint64 expected = terms->collects_dead_items ? terms->scan.expected_pages : 0;
	Size least_size = Max(expected * USUAL_BYTES_PER_PAGE, LEAST_DEAD_ITEMS_SIZE);

	terms->seat_count = 1 + terms->workers_planned;
	terms->dead_items_size = full_dead_items_size(terms);
	do
	{
		dsm_segment *segment = segment_create(parts_size(terms), terms->seat_count);

		if (segment != NULL)
			return segment;
		terms->short_of_shared_memory = true;
		terms->dead_items_size /= 2;
	} while (terms->dead_items_size >= least_size);
	return NULL;
}

/* Stock takes memory only as it needs it, so we too must be able to do with less than the limit. */
static void *
allocate_private(Terms *terms)
{
	terms->seat_count = 1;
	for (terms->dead_items_size = full_dead_items_size(terms);; terms->dead_items_size /= 2)
	{
		bool can_shrink = terms->dead_items_size >= 2 * LEAST_DEAD_ITEMS_SIZE;
		void *memory = palloc_extended(parts_size(terms),
									   MCXT_ALLOC_HUGE | (can_shrink ? MCXT_ALLOC_NO_OOM : 0));

		if (memory != NULL)
			return memory;
	}
}

static BufferAccessStrategy
create_ring(const Terms *terms, LastingRing *serial)
{
	if (terms->seat_count > 1)
		return GetAccessStrategyWithSize(BAS_VACUUM, terms->ring_kilobytes);

	if (serial->ring == NULL)
	{
		MemoryContext memory = MemoryContextSwitchTo(serial->memory);

		serial->ring = GetAccessStrategyWithSize(BAS_VACUUM, terms->ring_kilobytes);
		MemoryContextSwitchTo(memory);
	}
	return serial->ring;
}

static void
plan_dead_items(Terms *terms, const EngineOptions *options)
{
	VacOptValue index_cleanup = options->params.index_cleanup;

	terms->collects_dead_items = index_cleanup != VACOPTVALUE_DISABLED && terms->index_count > 0 &&
								 !failsafe_is_due(&terms->cutoffs);

	/* Where the indexes are sure to be bypassed, deferring would only read pages twice. */
	terms->spares_free_space_map = options->spares_free_space_map;
	terms->write_once =
		options->write_once && terms->collects_dead_items && !expects_bypass(terms, options);
}

static void
plan_indexes_and_workers(Terms *terms, const EngineOptions *options, Relation *indexes)
{
	IndexSizes sizes = {0};

	if (terms->collects_dead_items && terms->table_pages > 0)
		sizes = indexes_measure(indexes, terms->index_count);
	if (!upkeep_share_indexes)
		sizes.largest_btree = 0;

	plan_workers(terms, options, sizes);
	if (sizes.largest_btree > 0)
		terms->mark_words =
			plan_mark_words(sizes.largest_btree, 1 + terms->workers_planned, allowed_memory());
}

/* Gives the process what only a leader has. */
static void
take_the_lead(Setup *setup, const EngineOptions *options)
{
	Process *process = &setup->parts->process;

	process->ring = create_ring(process->terms, options->serial_ring);
	process->progress =
		progress_create(process->terms, process->tallies, process->dead_items, &process->position);
	setup->launch = launch_create((LaunchOrder){
		.terms = process->terms,
		.shared = setup->parts->launch_shared,
		.segment = setup->segment,
		.layout = parts_layout(),
		.position = &process->position,
		.progress = process->progress,
	});
	crew_lead(process->crew, setup->launch);
	tick_lead(&process->tick, (LeaderDuties){&process->position, setup->launch, process->progress,
											 options->cost, options->poll});
}

Setup
setup_vacuum(Relation table, const EngineOptions *options)
{
	Terms terms = {
		.verbose = (options->params.options & VACOPT_VERBOSE) != 0,
		.workers_forced = upkeep_min_parallel_size == 0,
	};
	Setup setup = {0};
	Relation *indexes;
	void *memory;

	vac_open_indexes(table, RowExclusiveLock, &terms.index_count, &indexes);
	plan_table(table, &options->params, &terms);
	plan_dead_items(&terms, options);
	plan_indexes_and_workers(&terms, options, indexes);

	if (terms.workers_planned > 0)
		setup.segment = allocate_shared(&terms);
	memory = setup.segment != NULL ? dsm_segment_address(setup.segment) : allocate_private(&terms);
	terms.ring_kilobytes = plan_ring_kilobytes(options->ring_kilobytes, terms.seat_count, NBuffers);

	setup.parts = parts_create(memory, &terms, table, indexes, worker_do_phase);
	take_the_lead(&setup, options);
	return setup;
}

void
setup_release(Setup *setup)
{
	Assert(!launch_is_active(setup->launch));
	vac_close_indexes(setup->parts->indexes.count, setup->parts->indexes.indexes, NoLock);
	if (setup->segment != NULL)
		dsm_detach(setup->segment);
}
