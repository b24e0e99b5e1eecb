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

#include "catalog/pg_am_d.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "optimizer/paths.h"
#include "storage/bufmgr.h"
#include "storage/read_stream.h"
#include "utils/backend_status.h"
#include "utils/rel.h"
#include "utils/wait_event.h"

#include "vacuum/index/assist.h"
#include "vacuum/run/pace.h"
#include "throttle/write_behind.h"

/* The owner reports, and the assistant reads, this many blocks at a time. */
#define STEP_BLOCKS 64
#define POLL_MILLISECONDS 100

/* The owner's side */

/* Called with the mutex held as the index is claimed, so that no idle process misses the offer. */
void
assist_offer(Vacuum *vacuum, int position)
{
	IndexJob *job = &vacuum->jobs[position];

	job->position = 0;
	if (vacuum->phase == PHASE_INDEXES && vacuum->shared->seat_count > 1 &&
		pgstat_track_activities && vacuum->indexes[position]->rd_rel->relam == BTREE_AM_OID &&
		job->pages >= min_parallel_index_scan_size)
		job->assistance = ASSISTANCE_WANTED;
}

/* A B-tree tells its position in a progress field that the vacuum's view does not show. */
void
assist_prepare(IndexVacuumInfo *info)
{
	info->report_progress = info->index->rd_rel->relam == BTREE_AM_OID;
	pgstat_progress_update_param(PROGRESS_SCAN_BLOCKS_DONE, 0);
}

/* Returns whether an assistant is following. */
bool
assist_report_position(Vacuum *vacuum, IndexJob *job)
{
	BlockNumber reached = (BlockNumber) MyBEEntry->st_progress_param[PROGRESS_SCAN_BLOCKS_DONE];

	if (job->assistance != ASSISTANCE_GIVEN)
		return false;
	if (reached - job->position >= STEP_BLOCKS)
	{
		job->position = reached;
		ConditionVariableBroadcast(&vacuum->shared->index_advanced);
	}
	return true;
}

void
assist_withdraw(Vacuum *vacuum, IndexJob *job)
{
	SpinLockAcquire(&vacuum->shared->mutex);
	job->assistance = ASSISTANCE_NONE;
	SpinLockRelease(&vacuum->shared->mutex);
	ConditionVariableBroadcast(&vacuum->shared->index_advanced);
}

/* The assistant's side */

static BlockNumber
next_block(ReadStream *stream, void *state, void *unused)
{
	Range *blocks = state;

	return blocks->next < blocks->end ? blocks->next++ : InvalidBlockNumber;
}

static void
read_blocks(Vacuum *vacuum, Relation index, Range blocks)
{
	ReadStream *stream =
		read_stream_begin_relation(READ_STREAM_MAINTENANCE | READ_STREAM_FULL, vacuum->ring, index,
								   MAIN_FORKNUM, next_block, &blocks, 0);
	Buffer buffer;

	while (BufferIsValid(buffer = read_stream_next_buffer(stream, NULL)))
	{
		ReleaseBuffer(buffer);
		vacuum->tally->assisted_pages++;
	}
	read_stream_end(stream);
}

/* A throttled vacuum has no use for speed. */
static bool
is_useful(void)
{
	return !VacuumCostActive && !VacuumFailsafeActive;
}

static void
follow(Vacuum *vacuum, IndexJob *job, Relation index)
{
	BlockNumber lead = plan_index_lead(GetAccessStrategyBufferCount(vacuum->ring));
	BlockNumber next = 0;

	while (job->assistance == ASSISTANCE_GIVEN && is_useful())
	{
		BlockNumber reached = job->position;

		write_behind_for_others();

		/* Where the owner has caught up, it is reading for itself. */
		if (next < reached + STEP_BLOCKS)
			next = reached + lead / 2;

		if (lead >= 2 * STEP_BLOCKS && next < job->pages && next + STEP_BLOCKS <= reached + lead)
		{
			ConditionVariableCancelSleep();
			read_blocks(vacuum, index, (Range){next, Min(next + STEP_BLOCKS, job->pages)});
			next += STEP_BLOCKS;
			CHECK_FOR_INTERRUPTS();
		}
		else
			ConditionVariableTimedSleep(&vacuum->shared->index_advanced, POLL_MILLISECONDS,
										WaitEventExtensionNew("UpkeepIndexAssist"));
		pace_check(vacuum);
	}
	ConditionVariableCancelSleep();
}

/* Returns the position of the largest index that wants an assistant, or -1. */
static int
claim(Vacuum *vacuum)
{
	int largest = -1;

	SpinLockAcquire(&vacuum->shared->mutex);
	for (int i = 0; i < vacuum->shared->index_count; i++)
		if (vacuum->jobs[i].assistance == ASSISTANCE_WANTED &&
			(largest < 0 || vacuum->jobs[i].pages > vacuum->jobs[largest].pages))
			largest = i;
	if (largest >= 0)
		vacuum->jobs[largest].assistance = ASSISTANCE_GIVEN;
	SpinLockRelease(&vacuum->shared->mutex);
	return largest;
}

/* Returns when no index is left that this process could help with. */
void
assist_others(Vacuum *vacuum)
{
	int position;

	while (is_useful() && (position = claim(vacuum)) >= 0)
	{
		vacuum->index_name = pstrdup(RelationGetRelationName(vacuum->indexes[position]));
		follow(vacuum, &vacuum->jobs[position], vacuum->indexes[position]);
		assist_withdraw(vacuum, &vacuum->jobs[position]);
		vacuum->index_name = NULL;
	}
}
