/*
 * rounds.c
 *	  The launcher's rounds of inspections.
 *
 * A round has the databases inspected one after the other, and passes what is
 * found on to the queue.  A reload never starts a round over, so every database
 * gets its turn however often the settings change.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "scheduler/checkpoints.h"
#include "scheduler/claim.h"
#include "scheduler/databases.h"
#include "scheduler/queue.h"
#include "scheduler/reports.h"
#include "scheduler/rounds.h"
#include "scheduler/settings.h"
#include "scheduler/supervisor.h"
#include "scheduler/unmatched.h"

/* A table that is due waits at most this long for the rest of its round to be inspected. */
#define MAX_RANKING_MILLISECONDS 5000

/* A round is brought forward only after a rest of this many times the length of the last. */
#define REST_PER_ROUND 10

static bool under_way;
static bool complete; /* no inspection of this round has failed or been left out */
static TimestampTz started_at;
static TimestampTz ended_at;
static TimestampTz next_start;

static void
take_table(const Report *report)
{
	const Target *target = &report->target;

	if (report->finding == FINDING_EXCLUDED)
		supervisor_stop_excluded(target);
	else if (queue_take_finding(target, report->finding, &report->facts, started_at))
		databases_recheck(target->database);
}

static void
take_reports(void)
{
	Report report;

	while (reports_receive(&report))
	{
		if (!under_way)
			continue;
		if (report.kind == REPORT_TABLE)
			take_table(&report);
		else if (report.kind == REPORT_LISTED)
			unmatched_forget(report.target.database);
		else
			unmatched_note_match(report.target.database, report.pattern_key);
	}
}

static void
end_inspection(const Job *job)
{
	Oid database = job->target.database;

	if (job->outcome == OUTCOME_DONE || job->outcome == OUTCOME_LOCKED)
		queue_end_inspection(database);
	else
		complete = false;

	if (job->outcome == OUTCOME_DONE)
		databases_note_inspection(job);
	else
		databases_recheck(database);
}

/* Takes in what the inspector has found, and ends the round after the last one. */
void
rounds_collect(void)
{
	Job job;

	/* Ask this first.  An inspector that has exited by now has sent all its reports. */
	bool exited = supervisor_collect(INSPECTOR_SLOT, &job);

	take_reports();
	if (!under_way)
		return;
	if (exited)
		end_inspection(&job);

	if (!supervisor_has_worker(INSPECTOR_SLOT) && !OidIsValid(databases_next()))
	{
		under_way = false;
		ended_at = GetCurrentTimestamp();
		queue_publish(true);
		unmatched_end_round(complete);
	}
}

static void
begin_round(void)
{
	Assert(state_runs_in(PROCESS_LAUNCHER) && !supervisor_has_worker(INSPECTOR_SLOT));
	under_way = true;
	started_at = GetCurrentTimestamp();
	next_start = TimestampTzPlusMilliseconds(started_at, scheduler_naptime);
	unmatched_begin_round();
	complete = databases_begin_round();
}

/* Starts the next inspection if one is due.  Returns false if that has to wait for a process. */
bool
rounds_advance(void)
{
	Job job = {0};

	if (supervisor_has_worker(INSPECTOR_SLOT))
		return true;
	if (!under_way && GetCurrentTimestamp() >= next_start)
		begin_round();

	while (under_way && OidIsValid(job.target.database = databases_next()))
	{
		if (claim_exists(job.target.database))
		{
			databases_take(job.target.database);
			databases_recheck(job.target.database);
			complete = false;
			continue;
		}

		job.scope = databases_scope(job.target.database);
		job.scope.closing_cycle = checkpoints_closing_cycle();
		reports_open();
		if (!supervisor_start(INSPECTOR_SLOT, &job))
			return false;
		databases_take(job.target.database);
		queue_begin_inspection(job.target.database);
		return true;
	}
	rounds_collect();
	return true;
}

/* The next round begins as soon as it can, and leaves out no database. */
void
rounds_hasten(void)
{
	databases_recheck_all();
	next_start = 0;
}

/* The next round begins as soon as it can. */
void
rounds_bring_forward(void)
{
	next_start = 0;
}

/* A table that turns busy all at once should not have to grow for a whole naptime. */
void
rounds_watch_for_surge(void)
{
	if (!under_way &&
		GetCurrentTimestamp() - ended_at >= REST_PER_ROUND * (ended_at - started_at) &&
		databases_have_surge())
		rounds_bring_forward();
}

void
rounds_abandon(void)
{
	under_way = false;
	rounds_hasten();
}

bool
rounds_under_way(void)
{
	return under_way;
}

TimestampTz
rounds_next_start(void)
{
	return next_start;
}

/*
 * Returns the time after which tables that were found due get no job yet.  The rest of
 * their round may find a more urgent table, and a job can take hours.
 */
TimestampTz
rounds_ranked_until(void)
{
	if (under_way &&
		!TimestampDifferenceExceeds(started_at, GetCurrentTimestamp(), MAX_RANKING_MILLISECONDS))
		return started_at - 1;
	return DT_NOEND;
}
