/*
 * indexes.c
 *	  The index phases: bulk deletion in each round, and the final cleanup.
 *
 * Each index goes to one process, the largest first, and a process that finds none
 * helps with the B-trees of the others.  An index that is unsafe in parallel mode is
 * done by the leader once the workers have gone, where its code may do all that it
 * could do in a serial stock vacuum.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/xact.h"
#include "optimizer/paths.h"
#include "storage/bufmgr.h"

#include "compat/vacuum.h"
#include "vacuum/btree/btree.h"
#include "vacuum/index/indexes.h"
#include "vacuum/index/methods.h"
#include "vacuum/index/one_index.h"

IndexSizes
indexes_measure(Relation *indexes, int count)
{
	IndexSizes sizes = {0};

	for (int i = 0; i < count; i++)
	{
		BlockNumber pages = RelationGetNumberOfBlocks(indexes[i]);

		sizes.large_count +=
			method_deletes_in_parallel(indexes[i]) && pages >= min_parallel_index_scan_size;
		if (method_can_be_shared(indexes[i]))
			sizes.largest_btree = Max(sizes.largest_btree, Max(pages, 1));
	}
	return sizes;
}

/* Returns the number of the largest index that is on offer, or -1. */
static int
claim_index(IndexWork *work)
{
	IndexJob *jobs = work->shared->jobs;
	int largest = -1;

	SpinLockAcquire(&work->shared->mutex);
	for (int i = 0; i < work->count; i++)
		if (jobs[i].on_offer && (largest < 0 || jobs[i].pages > jobs[largest].pages))
			largest = i;
	if (largest >= 0)
		jobs[largest].on_offer = false;
	SpinLockRelease(&work->shared->mutex);

	crew_note_claim(work->process->crew);
	return largest;
}

void
indexes_work(IndexWork *work)
{
	int number;

	while (!failsafe_is_active(&work->process->failsafe) && (number = claim_index(work)) >= 0)
		one_index_process(work, number);
	btree_help(work->process, work->board, work->indexes);
}

/* Marks the indexes that any process may take in this phase, and returns their number. */
static int
offer_indexes(IndexWork *work, Phase phase)
{
	int offered = 0;

	for (int i = 0; i < work->count; i++)
	{
		IndexJob *job = &work->shared->jobs[i];

		job->done = false;
		job->on_offer =
			!job->is_private && (phase != PHASE_CLEANUP ||
								 method_cleans_in_parallel(work->indexes[i], work->rounds > 0));
		offered += job->on_offer;
	}
	return offered;
}

/* Counts the indexes whose cleanup reads them whole.  A B-tree's nearly always does nothing. */
static int
count_scanning_cleanups(const IndexWork *work)
{
	int count = 0;

	for (int i = 0; i < work->count; i++)
		count += work->shared->jobs[i].on_offer && method_cleanup_always_scans(work->indexes[i]);
	return count;
}

static int
count_shared(const IndexWork *work)
{
	int count = 0;

	for (int i = 0; i < work->count; i++)
		count += work->shared->jobs[i].is_shared;
	return count;
}

static void
report_workers(const Terms *terms, int workers, Phase phase)
{
	ereport(terms->verbose ? INFO : DEBUG2,
			errmsg("launched %d parallel vacuum worker%s for index %s (planned: %d)", workers,
				   workers == 1 ? "" : "s", phase == PHASE_CLEANUP ? "cleanup" : "vacuuming",
				   terms->workers_planned));
}

static void
run_phase(IndexWork *work, Phase phase, HeapCount heap)
{
	Process *process = work->process;
	int offered = offer_indexes(work, phase);
	bool has_use_for_workers =
		offered > 1 || (phase == PHASE_INDEXES && process->terms->workers_for_btree);

	Assert(process_is_leader(process) && work->count > 0);
	work->shared->is_cleanup = phase == PHASE_CLEANUP;
	work->shared->heap = heap;
	board_expect(work->board, phase == PHASE_INDEXES ? count_shared(work) : 0);
	progress_enter(process->progress, phase);

	if (has_use_for_workers && (phase == PHASE_INDEXES || count_scanning_cleanups(work) > 1))
		crew_launch(process->crew);
	if (has_use_for_workers && crew_workers(process->crew) >= 0)
		report_workers(process->terms, crew_workers(process->crew), phase);
	if (offered > 0)
		crew_run(process->crew, phase);

	for (int i = 0; i < work->count; i++)
	{
		tick_check(&process->tick);
		if (work->shared->jobs[i].done || failsafe_has_fired(&process->failsafe))
			continue;

		/* A deletion that does nothing is not worth new workers for the next phase. */
		if (phase == PHASE_CLEANUP || !method_of(work->indexes[i])->deletes_nothing)
			crew_dismiss(process->crew);
		one_index_process(work, i);
	}
}

bool
indexes_drop_noted_items(IndexWork *work)
{
	Process *process = work->process;

	run_phase(work, PHASE_INDEXES,
			  (HeapCount){.tuples = process->table->rd_rel->reltuples, .is_estimate = true});
	work->rounds++;
	progress_count_index_round(process->progress);

	/* No worker is in the phase any more, so none can fire the failsafe after we look. */
	return !failsafe_has_fired(&process->failsafe);
}

void
indexes_clean_up(IndexWork *work, HeapCount heap)
{
	run_phase(work, PHASE_CLEANUP, heap);
}

void
indexes_update_statistics(const IndexWork *work)
{
	Assert(!IsInParallelMode());
	for (int i = 0; i < work->count; i++)
	{
		const IndexJob *job = &work->shared->jobs[i];

		if (job->has_result && !job->result.estimated_count)
			compat_update_relstats(work->indexes[i], job->result.num_pages,
								   job->result.num_index_tuples, 0, 0, false, InvalidTransactionId,
								   InvalidMultiXactId, NULL, NULL, false);
	}
}
