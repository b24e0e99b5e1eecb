/*
 * dispatch.c
 *	  Gives the tables of the queue to workers, and takes their results back.
 *
 * Starting a process costs several times as much as vacuuming a small table.  So
 * with "all", a worker that has finished a job gets the next one if that is in its
 * database.  Choosing by turn means reading the whole queue, so for a short while
 * after each such choice the worker just goes on to its database's next small table.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/timestamp.h"

#include "scheduler/claim.h"
#include "scheduler/databases.h"
#include "scheduler/dispatch.h"
#include "scheduler/hot.h"
#include "scheduler/queue.h"
#include "scheduler/rounds.h"
#include "scheduler/settings.h"
#include "scheduler/supervisor.h"

#define RUN_MILLISECONDS 250
#define NO_SLOT (-1)

/* The jobs that are running. */
typedef struct Load
{
	int jobs;
	int free_slot;
	BlockNumber smallest;
	bool all_take_long;
	bool any_freezes;
	bool any_is_hot;
} Load;

/* When each slot's worker last got a job by turn. */
static TimestampTz chosen_at[SLOTS];

/* A worker that is on its way out still counts, since its process is not yet free. */
static Load
measure_load(int left_out)
{
	TimestampTz now = GetCurrentTimestamp();
	Load load = {.free_slot = NO_SLOT, .smallest = MaxBlockNumber, .all_take_long = true};

	state_lock(LW_SHARED);
	for (int i = FIRST_JOB_SLOT; i < SLOTS; i++)
	{
		const Job *job = &slots_get(i)->job;

		if (i == left_out || !supervisor_has_worker(i))
		{
			load.free_slot = i;
			continue;
		}
		load.jobs++;
		load.smallest = Min(load.smallest, job->need.pages);
		load.all_take_long &= TimestampDifferenceExceeds(job->started_at, now, scheduler_naptime);
		load.any_freezes |= policy_is_wraparound(job->need.reason);
		load.any_is_hot |= job->need.hot;
	}
	state_unlock();
	return load;
}

/*
 * Works out which tables may be started now.
 *
 * Normally at most scheduler_max_workers jobs run.  But when all of them have run for
 * longer than a naptime, one more may start, for a table of at most half the size of
 * their smallest.  So a small, busy table never waits for hours, and the halving keeps
 * such jobs few.  A table that needs freezing may start then too, unless another is
 * being frozen.  With "all", there is also always room for one small and one hot table.
 */
static Room
room_beside(const Load *load)
{
	Room room = {.due_by = rounds_ranked_until()};

	if (load->free_slot == NO_SLOT)
		return room;

	if (load->jobs < scheduler_max_workers)
		room.max_pages = MaxBlockNumber;
	else if (load->all_take_long)
	{
		room.max_pages = load->smallest / 2;
		room.for_wraparound = !load->any_freezes;
	}

	if (scheduler_takes_all())
	{
		if (load->smallest > SMALL_PAGES)
			room.max_pages = Max(room.max_pages, SMALL_PAGES);
		room.for_hot = !load->any_is_hot;
		room.unranked_pages = SMALL_PAGES + 1;
	}
	return room;
}

/* Returns false if there is no job for the worker, which has just finished the previous one. */
static bool
keep_busy(int slot_number, const Job *previous)
{
	TimestampTz now = GetCurrentTimestamp();
	Load load = measure_load(slot_number);
	Room room = room_beside(&load);
	Job job;
	bool follows = !TimestampDifferenceExceeds(chosen_at[slot_number], now, RUN_MILLISECONDS) &&
				   queue_choose_after(&previous->target, Min(room.max_pages, SMALL_PAGES), &job);

	if (!follows && !queue_choose(&room, &job))
		return false;
	if (job.target.database != previous->target.database || claim_exists(job.target.database) ||
		!supervisor_hand_over(slot_number, &job))
		return false;

	queue_begin(follows ? NULL : &room, &job);
	if (!follows)
		chosen_at[slot_number] = now;
	return true;
}

void
dispatch_collect(bool may_start)
{
	Job job;

	for (int i = FIRST_JOB_SLOT; i < SLOTS; i++)
	{
		if (!supervisor_collect(i, &job))
			continue;
		queue_finish(&job);
		hot_note_job(&job);
		databases_recheck(job.target.database);
		if (supervisor_has_worker(i) && !(may_start && keep_busy(i, &job)))
			slots_dismiss(i);
	}
}

bool
dispatch_start(void)
{
	for (;;)
	{
		Load load = measure_load(NO_SLOT);
		Room room = room_beside(&load);
		Job job;

		CHECK_FOR_INTERRUPTS();
		if (load.free_slot == NO_SLOT || !queue_choose(&room, &job))
			return true;

		if (claim_exists(job.target.database))
		{
			/* Go on in the next turn, so that the running jobs are watched in between. */
			queue_postpone(job.target.database);
			SetLatch(MyLatch);
			return true;
		}
		if (!supervisor_start(load.free_slot, &job))
			return false;
		queue_begin(&room, &job);
		chosen_at[load.free_slot] = job.started_at;
	}
}

bool
dispatch_lacks_worker(void)
{
	Room any_table = {.max_pages = MaxBlockNumber, .due_by = DT_NOEND};
	Job job;

	return measure_load(NO_SLOT).jobs >= scheduler_max_workers && queue_choose(&any_table, &job);
}
