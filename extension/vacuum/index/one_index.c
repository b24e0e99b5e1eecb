/*
 * one_index.c
 *	  Vacuums or cleans up one index, as its owner.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/rel.h"

#include "observer.h"
#include "throttle/index_brake.h"
#include "vacuum/btree/btree.h"
#include "vacuum/index/methods.h"
#include "vacuum/index/one_index.h"

/* This makes about one check for each index page. */
#define LOOKUPS_BETWEEN_CHECKS 256

/* One call of the access method. */
typedef struct IndexCall
{
	IndexWork *work;
	IndexVacuumInfo info;
	IndexBulkDeleteResult *result; /* the earlier one, and then the new one */
	DeadItemsLookup lookup;
	int until_check;
} IndexCall;

static bool
is_dead(ItemPointer tid, void *state)
{
	IndexCall *call = state;
	Process *process = call->work->process;

	/* While the brake is on, every page pays a pause, however few keys it has. */
	if (--call->until_check <= 0)
		call->until_check = tick_within_index(&process->tick) ? 1 : LOOKUPS_BETWEEN_CHECKS;

	/* The failsafe cannot stop the scan, but it can spare it its writes: nothing will be freed. */
	return !failsafe_is_active(&process->failsafe) && dead_items_contain(tid, &call->lookup);
}

static void
delete_entries(void *argument)
{
	IndexCall *call = argument;
	IndexBulkDeleteResult *earlier = call->result;

	/*
	 * Entries that reached a pending list since the last round may be dead by now, and
	 * would outlive their line pointers.  So the list is emptied in every round.
	 */
	bool starts_afresh = method_of(call->info.index)->has_pending_list && earlier != NULL;

	dead_items_begin_lookup(call->work->process->dead_items, &call->lookup);
	call->result = index_bulk_delete(&call->info, starts_afresh ? NULL : earlier, is_dead, call);

	if (starts_afresh)
	{
		call->result->tuples_removed += earlier->tuples_removed;
		call->result->pages_newly_deleted += earlier->pages_newly_deleted;
		call->result->pages_deleted += earlier->pages_deleted;
	}
}

static void
clean_up(void *argument)
{
	IndexCall *call = argument;

	call->result = vac_cleanup_one_index(&call->info, call->result);
}

static IndexVacuumInfo
describe(const IndexWork *work, Relation index)
{
	const HeapCount *heap = &work->shared->heap;

	return (IndexVacuumInfo){
		.index = index,
		.heaprel = work->process->table,
		.estimated_count =
			heap->is_estimate || (heap->is_sampled && method_of(index)->caps_count_at_heap),
		.message_level = DEBUG2,
		.num_heap_tuples = heap->tuples,
		.strategy = process_ring(work->process),
	};
}

static void
call_access_method(IndexWork *work, int number)
{
	IndexJob *job = &work->shared->jobs[number];
	Relation index = work->indexes[number];
	IndexCall call = {work, describe(work, index), .result = job->has_result ? &job->result : NULL};

	if (job->is_private)
		call.result = work->private_results[number];

	index_brake_run(&work->process->throttle, method_of(index)->has_pending_list,
					work->shared->is_cleanup ? clean_up : delete_entries, &call);

	if (job->is_private)
		work->private_results[number] = call.result;
	job->has_result = call.result != NULL;
	if (call.result != NULL && call.result != &job->result)
		job->result = *call.result;
}

void
one_index_process(IndexWork *work, int number)
{
	Process *process = work->process;
	IndexJob *job = &work->shared->jobs[number];

	Assert(!job->done && !job->on_offer);
	Assert(!job->is_private || process_is_leader(process));
	process->position.index_name = pstrdup(RelationGetRelationName(work->indexes[number]));
	observe("index", number);
	if (job->is_shared && !work->shared->is_cleanup)
	{
		btree_vacuum(process, work->board, work->indexes, number, &job->result);

		/* A sweep that the failsafe has stopped has counted only a part of the pages. */
		job->has_result = !failsafe_is_active(&process->failsafe);
	}
	else
		call_access_method(work, number);
	process->position.index_name = NULL;
	job->done = true;

	process->tally->of[PROCESSED_INDEXES]++;
	tick_check(&process->tick);
	tick_between_pages(&process->tick);
}
