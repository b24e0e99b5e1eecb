/*
 * setup.c
 *	  Gathers the facts about a table, and prepares its vacuum accordingly.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/multixact.h"
#include "access/visibilitymap.h"
#include "miscadmin.h"
#include "postmaster/autovacuum.h"
#include "storage/bufmgr.h"
#include "utils/guc_tables.h"

#include "compat/vacuum.h"
#include "observer.h"
#include "settings.h"
#include "vacuum/index/indexes.h"
#include "vacuum/setup.h"

/* Other sessions may give the scan more pages than the map showed at its start. */
#define PAGE_ALLOWANCE(expected) (4 * (uint64) (expected) + 4096)

/* With less room than this for each page, workers would cost extra index rounds. */
#define USUAL_BYTES_PER_PAGE 16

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
				.log_min_duration = -1,
				.index_cleanup = VACOPTVALUE_UNSPECIFIED,
				.truncate = VACOPTVALUE_UNSPECIFIED,
			},
		.ring_kilobytes =
			ring_setting->source == PGC_S_DEFAULT ? RING_AUTOMATIC : VacuumBufferUsageLimit,
		.write_once = upkeep_write_once,
		.cost = {VacuumCostDelay, VacuumCostLimit},
		.serial_ring = palloc0(sizeof(LastingRing)),
	};
	options->serial_ring->memory = CurrentMemoryContext;
}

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
plan_table(Relation table, const VacuumParams *params, VacuumShared *shared)
{
	const struct VacuumCutoffs *cutoffs = &shared->cutoffs;
	TableFacts facts = {0};

	observe("cutoffs", InvalidBlockNumber);
	facts.skipping_disabled = (params->options & VACOPT_DISABLE_PAGE_SKIPPING) != 0;
	facts.aggressive =
		vacuum_get_cutoffs(table, params, &shared->cutoffs) || facts.skipping_disabled;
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

	shared->table = RelationGetRelid(table);
	shared->table_pages = facts.pages;
	shared->aggressive = facts.aggressive;
	shared->plan = plan_scan(&facts);
}

/* Asking takes longer than vacuuming a small table. */
static int
count_processors(void)
{
	static int count;

	if (count == 0)
		count = (int) sysconf(_SC_NPROCESSORS_ONLN);
	return count;
}

static void
plan_workers(Vacuum *vacuum, const VacuumShared *shared)
{
	Leader *leader = vacuum->leader;
	int requested = leader->options->params.nworkers;
	int for_heap;
	int for_indexes = 0;
	int wanted;

	if (requested < 0 || !IsUnderPostmaster || shared->table_pages == 0)
		return;

	for_heap = plan_heap_workers(shared->plan.expected_pages, upkeep_min_parallel_size,
								 count_processors());
	if (shared->collects_dead_items && shared->index_count > 1)
		for_indexes = indexes_count_worth_sharing(vacuum->indexes, shared->index_count) - 1;

	if (requested == 0)
		wanted = Max(for_heap, for_indexes);
	else
		wanted = for_heap > 0 ? requested : Min(requested, Max(for_indexes, 0));

	leader->workers_for_scan = for_heap > 0;
	leader->workers_planned =
		Min(Min(wanted, max_parallel_maintenance_workers), plan_most_workers(NBuffers));
}

/* Settles for less memory, or else for no workers, if shared memory is short. */
static void
allocate(Vacuum *vacuum, VacuumShared *shared)
{
	Leader *leader = vacuum->leader;
	uint64 expected = shared->collects_dead_items ? shared->plan.expected_pages : 0;
	uint64 pages =
		shared->collects_dead_items ? Min(PAGE_ALLOWANCE(expected), shared->table_pages) : 0;
	Size full_size = dead_items_size(pages, (Size) maintenance_work_mem * 1024);
	Size least_size = Max(expected * USUAL_BYTES_PER_PAGE, LEAST_DEAD_ITEMS_SIZE);

	shared->dead_items_size = full_size;
	shared->seat_count = 1 + leader->workers_planned;
	while (shared->seat_count > 1)
	{
		if (state_allocate_shared(vacuum, shared))
			return;

		leader->short_of_shared_memory = true;
		shared->dead_items_size /= 2;
		if (shared->dead_items_size < least_size)
			shared->seat_count = 1;
	}

	shared->dead_items_size = full_size;
	state_allocate_private(vacuum, shared);
}

static void
create_ring(Vacuum *vacuum)
{
	const EngineOptions *options = vacuum->leader->options;
	VacuumShared *shared = vacuum->shared;
	LastingRing *serial = options->serial_ring;

	shared->ring_kilobytes =
		plan_ring_kilobytes(options->ring_kilobytes, shared->seat_count, NBuffers);
	if (shared->seat_count > 1)
	{
		vacuum->ring = GetAccessStrategyWithSize(BAS_VACUUM, shared->ring_kilobytes);
		return;
	}

	if (serial->ring == NULL)
	{
		MemoryContext memory = MemoryContextSwitchTo(serial->memory);

		serial->ring = GetAccessStrategyWithSize(BAS_VACUUM, shared->ring_kilobytes);
		MemoryContextSwitchTo(memory);
	}
	vacuum->ring = serial->ring;
}

void
setup_vacuum(Vacuum *vacuum, Relation table)
{
	Leader *leader = vacuum->leader;
	const EngineOptions *options = leader->options;
	VacOptValue index_cleanup = options->params.index_cleanup;
	VacuumShared shared = {
		.workers_forced = upkeep_min_parallel_size == 0,
	};

	vac_open_indexes(table, RowExclusiveLock, &shared.index_count, &vacuum->indexes);
	plan_table(table, &options->params, &shared);
	state_open_table(vacuum, table);

	leader->cost = options->cost;
	leader->remaining_pages = shared.table_pages;
	leader->vacuums_indexes = leader->cleans_indexes = index_cleanup != VACOPTVALUE_DISABLED;
	shared.collects_dead_items = leader->vacuums_indexes && shared.index_count > 0 &&
								 !vacuum_xid_failsafe_check(&shared.cutoffs);

	/* Where the indexes are sure to be bypassed, deferring would only read pages twice. */
	shared.write_once = options->write_once && shared.collects_dead_items &&
						!(index_cleanup == VACOPTVALUE_AUTO &&
						  plan_bypass_indexes(shared.plan.expected_pages, shared.table_pages));

	plan_workers(vacuum, &shared);
	allocate(vacuum, &shared);
	create_ring(vacuum);
	indexes_publish(vacuum);
}
