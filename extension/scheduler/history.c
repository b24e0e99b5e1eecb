/*
 * history.c
 *	  The latest jobs that have ended, in a ring of fixed size.
 */
#include "postgres.h"

#include "scheduler/history.h"

#define HISTORY_SIZE 512

static struct
{
	uint64 added;
	Job jobs[HISTORY_SIZE];
} *history;

const SharedPart history_part = {.size = sizeof(*history), .address = (void **) &history};

void
history_add(const Job *job)
{
	Assert(state_runs_in(PROCESS_LAUNCHER) && state_is_locked(LW_EXCLUSIVE));
	if (job->outcome != OUTCOME_LOCKED && job->outcome != OUTCOME_NOT_DUE)
		history->jobs[history->added++ % HISTORY_SIZE] = *job;
}

Job *
history_copy(int *count)
{
	Job *jobs = palloc_array(Job, HISTORY_SIZE);

	state_lock(LW_SHARED);
	*count = (int) Min(history->added, HISTORY_SIZE);
	for (int i = 0; i < *count; i++)
		jobs[i] = history->jobs[(history->added - *count + i) % HISTORY_SIZE];
	state_unlock();
	return jobs;
}
