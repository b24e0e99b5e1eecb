/*
 * history.c
 *	  The latest jobs that have ended, in a ring of fixed size.
 */
#include "postgres.h"

#include "evidence/saved.h"
#include "scheduler/history.h"

#define HISTORY_SIZE 512

#define SAVED_VERSION 1
StaticAssertDecl(sizeof(PastJob) == 544 && HISTORY_SIZE == 512,
				 "another layout needs another version");

static const char *const outcome_names[] = {
	[OUTCOME_FAILED] = "failed",
	[OUTCOME_DONE] = "done",
	[OUTCOME_GAVE_WAY] = "gave way",
	[OUTCOME_STOPPED] = "stopped",
};

static struct
{
	uint64 added;
	PastJob jobs[HISTORY_SIZE];
} *history;

static void
restore(void)
{
	static SavedPart part = {"history", SAVED_VERSION, .size = sizeof(*history)};

	part.data = history;
	saved_adopt(&part);
}

const SharedPart history_part = {sizeof(*history), (void **) &history, restore};

void
history_add(const Job *job)
{
	PastJob past = {
		.started_at = job->started_at,
		.finished_at = job->finished_at,
		.pages_scanned = job->totals.pages_scanned,
		.pages_dirtied = job->totals.pages_dirtied,
		.rows_removed = job->totals.tuples_removed,
		.rows_not_removable = job->totals.tuples_not_removable,
		.wal_bytes = job->totals.wal_bytes,
		.target = job->target,
		.message = job->message,
		.table_pages = job->need.pages,
		.parallel_workers = job->totals.workers_launched,
		.times_given_way = job->times_given_way,
		.vacuumed = job->vacuumed,
		.analyzed = job->analyzed,
		.has_totals = job->vacuumed && job->totals.tables > 0,
	};

	Assert(state_runs_in(PROCESS_LAUNCHER) && state_is_locked(LW_EXCLUSIVE));
	if (job->outcome == OUTCOME_LOCKED || job->outcome == OUTCOME_NOT_DUE)
		return;
	strlcpy(past.reason, policy_reason_name(job->need.reason), LABEL_SIZE);
	strlcpy(past.outcome, outcome_names[job->outcome], LABEL_SIZE);
	history->jobs[history->added++ % HISTORY_SIZE] = past;
}

PastJob *
history_copy(int *count)
{
	PastJob *jobs = palloc_array(PastJob, HISTORY_SIZE);

	state_lock(LW_SHARED);
	*count = (int) Min(history->added, HISTORY_SIZE);
	for (int i = 0; i < *count; i++)
		jobs[i] = history->jobs[(history->added - *count + i) % HISTORY_SIZE];
	state_unlock();
	return jobs;
}
