/*
 * assist.c
 *	  Lets a process that has no index take the input and output of one that has.
 *
 * One B-tree cannot be split between processes, but it is vacuumed in block
 * order.  An assistant reads the blocks into its own ring a little ahead of the
 * owner, who then finds them in shared buffers.  When that ring comes round, it
 * is the assistant that writes them out.  It also starts the owner's WAL on its
 * way.
 *
 * The assistant changes no page, and sleeps with none pinned.  The owner depends
 * on it for nothing, and reads whatever it does not find.
 */
#include "postgres.h"

#include "commands/progress.h"
#include "miscadmin.h"
#include "optimizer/paths.h"
#include "storage/bufmgr.h"
#include "storage/read_stream.h"
#include "utils/backend_status.h"
#include "utils/rel.h"
#include "utils/wait_event.h"

#include "vacuum/index/assist.h"
#include "vacuum/index/methods.h"
#include "vacuum/run/ranges.h"
#include "throttle/write_behind.h"

/* The owner reports, and the assistant reads, this many blocks at a time. */
#define STEP_BLOCKS 64
#define POLL_MILLISECONDS 100

/* The owner's side */

/* Called with the mutex held as the index is claimed, so that no idle process misses the offer. */
void
assist_offer(IndexWork *work, int position)
{
	IndexJob *job = &work->shared->jobs[position];

	job->position = 0;
	if (!work->shared->is_cleanup && work->process->terms->seat_count > 1 &&
		pgstat_track_activities && method_of(work->indexes[position])->reports_position &&
		job->pages >= min_parallel_index_scan_size)
		job->assistance = ASSISTANCE_WANTED;
}

/* A B-tree tells its position in a progress field that the vacuum's view does not show. */
void
assist_prepare(IndexVacuumInfo *info)
{
	info->report_progress = method_of(info->index)->reports_position;
	pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_DONE, 0);
}

/* Returns whether an assistant is following. */
bool
assist_report_position(IndexWork *work, IndexJob *job)
{
	BlockNumber reached = (BlockNumber) MyBEEntry->st_progress_param[PROGRESS_SCAN_BLOCKS_DONE];

	if (job->assistance != ASSISTANCE_GIVEN)
		return false;
	if (reached - job->position >= STEP_BLOCKS)
	{
		job->position = reached;
		ConditionVariableBroadcast(&work->shared->index_advanced);
	}
	return true;
}

void
assist_withdraw(IndexWork *work, IndexJob *job)
{
	SpinLockAcquire(&work->shared->mutex);
	job->assistance = ASSISTANCE_NONE;
	SpinLockRelease(&work->shared->mutex);
	ConditionVariableBroadcast(&work->shared->index_advanced);
}

/* The assistant's side */

static BlockNumber
next_block(ReadStream *stream, void *state, void *unused)
{
	Range *blocks = state;

	return blocks->next < blocks->end ? blocks->next++ : InvalidBlockNumber;
}

static void
read_blocks(IndexWork *work, Relation index, Range blocks)
{
	ReadStream *stream = read_stream_begin_relation(READ_STREAM_MAINTENANCE | READ_STREAM_FULL,
													process_ring(work->process), index,
													MAIN_FORKNUM, next_block, &blocks, 0);
	Buffer buffer;

	while (BufferIsValid(buffer = read_stream_next_buffer(stream, NULL)))
	{
		ReleaseBuffer(buffer);
		work->process->tally->of[ASSISTED_PAGES]++;
	}
	read_stream_end(stream);
}

/* A throttled vacuum has no use for speed. */
static bool
is_useful(const IndexWork *work)
{
	return !VacuumCostActive && !failsafe_is_active(&work->process->failsafe);
}

static void
follow(IndexWork *work, IndexJob *job, Relation index)
{
	BlockNumber lead = plan_index_lead(GetAccessStrategyBufferCount(process_ring(work->process)));
	BlockNumber next = 0;

	while (job->assistance == ASSISTANCE_GIVEN && is_useful(work))
	{
		BlockNumber reached = job->position;

		write_behind_for_others();

		/* Where the owner has caught up, it is reading for itself. */
		if (next < reached + STEP_BLOCKS)
			next = reached + lead / 2;

		if (lead >= 2 * STEP_BLOCKS && next < job->pages && next + STEP_BLOCKS <= reached + lead)
		{
			ConditionVariableCancelSleep();
			read_blocks(work, index, (Range){next, Min(next + STEP_BLOCKS, job->pages)});
			next += STEP_BLOCKS;
			CHECK_FOR_INTERRUPTS();
		}
		else
			ConditionVariableTimedSleep(&work->shared->index_advanced, POLL_MILLISECONDS,
										WaitEventExtensionNew("UpkeepIndexAssist"));
		tick_check(&work->process->tick);
	}
	ConditionVariableCancelSleep();
}

/* Returns the position of the largest index that wants an assistant, or -1. */
static int
claim(IndexWork *work)
{
	int largest = -1;

	SpinLockAcquire(&work->shared->mutex);
	for (int i = 0; i < work->count; i++)
		if (work->shared->jobs[i].assistance == ASSISTANCE_WANTED &&
			(largest < 0 || work->shared->jobs[i].pages > work->shared->jobs[largest].pages))
			largest = i;
	if (largest >= 0)
		work->shared->jobs[largest].assistance = ASSISTANCE_GIVEN;
	SpinLockRelease(&work->shared->mutex);
	return largest;
}

/* Returns when no index is left that this process could help with. */
void
assist_others(IndexWork *work)
{
	int position;

	while (is_useful(work) && (position = claim(work)) >= 0)
	{
		work->process->position.index_name =
			pstrdup(RelationGetRelationName(work->indexes[position]));
		follow(work, &work->shared->jobs[position], work->indexes[position]);
		assist_withdraw(work, &work->shared->jobs[position]);
		work->process->position.index_name = NULL;
	}
}
