/*
 * indexes.c
 *	  The index phases: bulk deletion in each round, and the final cleanup.
 *
 * Each index goes to one process, the largest first.  One that cannot be shared
 * is done by the leader once the workers have gone, outside parallel mode, where
 * its code may do all that it could do in a serial stock vacuum.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/htup_details.h"
#include "access/multixact.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_index.h"
#include "catalog/pg_language_d.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "optimizer/paths.h"
#include "storage/bufmgr.h"
#include "utils/syscache.h"

#include "compat/vacuum.h"
#include "observer.h"
#include "vacuum/index/assist.h"
#include "vacuum/run/crew.h"
#include "throttle/index_brake.h"
#include "vacuum/index/indexes.h"
#include "vacuum/run/pace.h"
#include "throttle/write_behind.h"

/* About once for each index page. */
#define LOOKUPS_BETWEEN_CHECKS 256

typedef struct PacedLookup
{
	DeadItemsLookup lookup;
	Vacuum *vacuum;
	IndexJob *job;
	int until_check;
} PacedLookup;

/* One call of the access method. */
typedef struct IndexCall
{
	Vacuum *vacuum;
	IndexJob *job;
	IndexVacuumInfo info;
	IndexBulkDeleteResult *result; /* the earlier one, and then the new one */
} IndexCall;

static bool
allows(Relation index, uint8 option)
{
	return (index->rd_indam->amparallelvacuumoptions & option) != 0;
}

/* Extensions' C functions often lack the label, and stock runs them in workers regardless. */
static bool
may_fail_in_parallel_mode(Oid function)
{
	HeapTuple row;
	Form_pg_proc fields;
	bool may_fail;

	if (function < FirstNormalObjectId)
		return false;
	row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(row))
		return true;
	fields = (Form_pg_proc) GETSTRUCT(row);
	may_fail = fields->proparallel != PROPARALLEL_SAFE && fields->prolang != ClanguageId &&
			   fields->prolang != INTERNALlanguageId;
	ReleaseSysCache(row);
	return may_fail;
}

/*
 * An access method that does not allow this may also keep private data in its result.
 * Deletion compares keys, which in a user's operator class may do anything.
 */
static bool
can_share_deletion(Relation index)
{
	int functions = IndexRelationGetNumberOfKeyAttributes(index) * index->rd_indam->amsupport;

	for (int i = 0; i < functions; i++)
		if (may_fail_in_parallel_mode(index->rd_support[i]))
			return false;
	return allows(index, VACUUM_OPTION_PARALLEL_BULKDEL);
}

/* Cleanup may evaluate users' expressions, which need not be safe in parallel mode. */
static bool
can_share_cleanup(Relation index, int rounds)
{
	if (!heap_attisnull(index->rd_indextuple, Anum_pg_index_indexprs, NULL) ||
		!heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
		return false;
	return allows(index, VACUUM_OPTION_PARALLEL_CLEANUP) ||
		   (rounds == 0 && allows(index, VACUUM_OPTION_PARALLEL_COND_CLEANUP));
}

/* How many could keep a process of their own busy, by stock's measure? */
int
indexes_count_worth_sharing(Relation *indexes, int count)
{
	int large = 0;

	for (int i = 0; i < count; i++)
		large += can_share_deletion(indexes[i]) &&
				 RelationGetNumberOfBlocks(indexes[i]) >= min_parallel_index_scan_size;
	return large;
}

void
indexes_publish(Vacuum *vacuum)
{
	const VacuumShared *shared = vacuum->shared;

	vacuum->private_results = palloc0(shared->index_count * sizeof(IndexBulkDeleteResult *));
	for (int i = 0; i < shared->index_count; i++)
	{
		vacuum->jobs[i].index = RelationGetRelid(vacuum->indexes[i]);
		vacuum->jobs[i].is_private = !can_share_deletion(vacuum->indexes[i]);
		if (shared->seat_count > 1)
			vacuum->jobs[i].pages = RelationGetNumberOfBlocks(vacuum->indexes[i]);
	}
}

void
indexes_open_in_worker(Vacuum *vacuum)
{
	int count = vacuum->shared->index_count;
	int hungry = 0;

	vacuum->indexes = count > 0 ? palloc(count * sizeof(Relation)) : NULL;
	for (int i = 0; i < count; i++)
	{
		vacuum->indexes[i] = index_open(vacuum->jobs[i].index, RowExclusiveLock);
		hungry += vacuum->indexes[i]->rd_indam->amusemaintenanceworkmem;
	}

	/* Settings cannot be changed in parallel mode, and this process ends with the vacuum. */
	hungry = Min(hungry, vacuum->shared->seat_count - 1);
	if (hungry > 1)
		maintenance_work_mem = Max(maintenance_work_mem / hungry, 64);
}

/* One index */

static bool
paced_contain(ItemPointer tid, void *state)
{
	PacedLookup *paced = state;

	if (--paced->until_check <= 0)
	{
		if (!assist_report_position(paced->vacuum, paced->job))
			write_behind_poll();

		/* While the brake is on, every page pays a pause, however few keys it has. */
		paced->until_check = pace_within_index(paced->vacuum) ? 1 : LOOKUPS_BETWEEN_CHECKS;
	}

	/* The scan cannot be stopped, but it can be spared its writes: nothing will be freed. */
	return !VacuumFailsafeActive && dead_items_contain(tid, &paced->lookup);
}

static IndexBulkDeleteResult *
delete_entries(Vacuum *vacuum, IndexJob *job, IndexVacuumInfo *info, IndexBulkDeleteResult *earlier)
{
	PacedLookup paced = {.vacuum = vacuum, .job = job};
	IndexBulkDeleteResult *result;

	/*
	 * GIN empties its pending list only when it gets no earlier result.  Entries
	 * that reached the list since the last round may be dead by now, and would
	 * outlive their line pointers.
	 */
	bool starts_afresh = info->index->rd_rel->relam == GIN_AM_OID && earlier != NULL;
	IndexBulkDeleteResult *passed = starts_afresh ? NULL : earlier;

	dead_items_begin_lookup(vacuum->dead_items, &paced.lookup);
	assist_prepare(info);
	result = index_bulk_delete(info, passed, paced_contain, &paced);
	assist_withdraw(vacuum, job);

	if (starts_afresh)
	{
		result->tuples_removed += earlier->tuples_removed;
		result->pages_newly_deleted += earlier->pages_newly_deleted;
		result->pages_deleted += earlier->pages_deleted;
	}
	return result;
}

static void
call_index(void *argument)
{
	IndexCall *call = argument;

	if (call->vacuum->phase == PHASE_CLEANUP)
		call->result = vac_cleanup_one_index(&call->info, call->result);
	else
		call->result = delete_entries(call->vacuum, call->job, &call->info, call->result);
}

/*
 * These methods lower their count of entries to the table's count of rows, unless that is
 * marked as an estimate.  So they must be told when it comes from a sample.
 */
static bool
is_told_of_sampling(Relation index)
{
	Oid method = index->rd_rel->relam;

	return method == BTREE_AM_OID || method == GIST_AM_OID || method == SPGIST_AM_OID;
}

static void
process_index(Vacuum *vacuum, int position)
{
	IndexJob *job = &vacuum->jobs[position];
	Relation index = vacuum->indexes[position];
	const VacuumShared *shared = vacuum->shared;
	IndexBulkDeleteResult *result;
	IndexCall call = {
		.vacuum = vacuum,
		.job = job,
		.info.index = index,
		.info.heaprel = vacuum->table,
		.info.estimated_count = shared->heap_tuples_estimated ||
								(shared->heap_tuples_sampled && is_told_of_sampling(index)),
		.info.message_level = DEBUG2,
		.info.num_heap_tuples = shared->heap_tuples,
		.info.strategy = vacuum->ring,
		.result = job->has_result ? &job->result : NULL,
	};

	if (job->is_private)
		call.result = vacuum->private_results[position];

	vacuum->index_name = pstrdup(RelationGetRelationName(index));
	observe("index", position);
	index_brake_run(vacuum, index, call_index, &call);
	vacuum->index_name = NULL;

	result = call.result;
	if (job->is_private)
		vacuum->private_results[position] = result;
	job->has_result = result != NULL;
	if (result != NULL && result != &job->result)
		job->result = *result;
	job->done = true;

	vacuum->tally->processed_indexes++;
	pace_check(vacuum);
	pace_between_pages(vacuum);
}

/* All indexes */

/* Returns the position of the largest shared index that nobody has taken, or -1. */
static int
claim_index(Vacuum *vacuum)
{
	VacuumShared *shared = vacuum->shared;
	int largest = -1;

	SpinLockAcquire(&shared->mutex);
	for (int i = 0; i < shared->index_count; i++)
		if (vacuum->jobs[i].on_offer &&
			(largest < 0 || vacuum->jobs[i].pages > vacuum->jobs[largest].pages))
			largest = i;
	if (largest >= 0)
	{
		vacuum->jobs[largest].on_offer = false;
		assist_offer(vacuum, largest);
	}
	SpinLockRelease(&shared->mutex);

	pg_atomic_write_u32(&shared->work_claimed, true);
	return largest;
}

void
indexes_work(Vacuum *vacuum)
{
	int position;

	while (!VacuumFailsafeActive && (position = claim_index(vacuum)) >= 0)
		process_index(vacuum, position);
	assist_others(vacuum);
}

/* Marks the indexes that any process may take in this phase, and returns their number. */
static int
offer_indexes(Vacuum *vacuum, Phase phase)
{
	int offered = 0;

	for (int i = 0; i < vacuum->shared->index_count; i++)
	{
		Relation index = vacuum->indexes[i];
		IndexJob *job = &vacuum->jobs[i];

		job->done = false;
		job->on_offer =
			!job->is_private &&
			(phase != PHASE_CLEANUP || can_share_cleanup(index, vacuum->leader->index_rounds));
		offered += job->on_offer;
	}
	return offered;
}

/* Counts the indexes whose cleanup reads them whole.  A B-tree's nearly always does nothing. */
static int
count_scanning_cleanups(const Vacuum *vacuum)
{
	int count = 0;

	for (int i = 0; i < vacuum->shared->index_count; i++)
		count +=
			vacuum->jobs[i].on_offer && allows(vacuum->indexes[i], VACUUM_OPTION_PARALLEL_CLEANUP);
	return count;
}

static void
report_workers(const Vacuum *vacuum, Phase phase)
{
	const ParallelContext *crew = vacuum->leader->crew->context;

	ereport(vacuum->leader->options->params.options & VACOPT_VERBOSE ? INFO : DEBUG2,
			errmsg("launched %d parallel vacuum worker%s for index %s (planned: %d)",
				   crew->nworkers_launched, crew->nworkers_launched == 1 ? "" : "s",
				   phase == PHASE_CLEANUP ? "cleanup" : "vacuuming",
				   vacuum->leader->workers_planned));
}

/*
 * Runs PHASE_INDEXES or PHASE_CLEANUP.  Returns false if the failsafe cut it
 * short in any process: pace_check() learns of that once the workers have left.
 */
bool
indexes_run(Vacuum *vacuum, Phase phase)
{
	int offered = offer_indexes(vacuum, phase);

	if (offered > 1 && (phase == PHASE_INDEXES || count_scanning_cleanups(vacuum) > 1))
		crew_launch(vacuum);
	if (offered > 1 && vacuum->leader->crew != NULL)
		report_workers(vacuum, phase);
	if (offered > 0)
		crew_run(vacuum, phase);

	for (int i = 0; i < vacuum->shared->index_count; i++)
	{
		pace_check(vacuum);
		if (vacuum->jobs[i].done || VacuumFailsafeActive)
			continue;

		/* BRIN's bulk deletion does nothing, which is not worth new workers for the next phase. */
		if (phase == PHASE_CLEANUP || vacuum->indexes[i]->rd_rel->relam != BRIN_AM_OID)
			crew_dismiss(vacuum);
		process_index(vacuum, i);
	}
	return !VacuumFailsafeActive;
}

void
indexes_update_statistics(const Vacuum *vacuum)
{
	for (int i = 0; i < vacuum->shared->index_count; i++)
	{
		const IndexJob *job = &vacuum->jobs[i];

		if (job->has_result && !job->result.estimated_count)
			compat_update_relstats(vacuum->indexes[i], job->result.num_pages,
								   job->result.num_index_tuples, 0, 0, false, InvalidTransactionId,
								   InvalidMultiXactId, NULL, NULL, false);
	}
}
