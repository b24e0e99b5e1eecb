/*
 * history.c
 *	  The latest jobs that have ended, in a ring of fixed size.
 */
#include "postgres.h"

#include "port/atomics.h"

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

/*
 * An immediate shutdown may end us at any moment, and the ring is saved even then.  So a
 * place has no outcome while it is overwritten, and is not shown without one.
 */
static void
overwrite(PastJob *place, const PastJob *past, const char *outcome)
{
	Assert(past->outcome[0] == '\0');
	place->outcome[0] = '\0';
	pg_compiler_barrier();
	*place = *past;
	strlcpy(place->outcome + 1, outcome + 1, LABEL_SIZE - 1);
	pg_compiler_barrier();
	place->outcome[0] = outcome[0];
}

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
	overwrite(&history->jobs[history->added % HISTORY_SIZE], &past, outcome_names[job->outcome]);
	history->added++;
}

PastJob *
history_copy(int *count)
{
	PastJob *jobs = palloc_array(PastJob, HISTORY_SIZE);

	state_lock(LW_SHARED);
	*count = 0;
	for (uint64 i = history->added - Min(history->added, HISTORY_SIZE); i < history->added; i++)
		if (history->jobs[i % HISTORY_SIZE].outcome[0] != '\0')
			jobs[(*count)++] = history->jobs[i % HISTORY_SIZE];
	state_unlock();
	return jobs;
}
