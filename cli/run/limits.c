/*
 * limits.c
 *	  --max-wal-rate and --max-slowdown, which vacuum and rescue share.
 *
 * Paced vacuums divide the slowdown among themselves, but a rate holds for one session,
 * and cannot change while its statement runs.  So each statement gets a share of the rate
 * when it starts, and the shares of those that run never add up to more than the whole.
 *
 * Where the engine does not do the work, the server's cost delay keeps the share.  Nearly
 * all of a vacuum's WAL is the image of each page that it dirties, and that has a cost.
 */
#include "postgres_fe.h"

#include <math.h>

#include "common/logging.h"

#include "base/fail.h"
#include "base/scratch.h"
#include "base/units.h"
#include "catalog/engine.h"
#include "client/query.h"
#include "client/rows.h"
#include "client/values.h"
#include "engine_facts.h"
#include "run/limits.h"

/* In kilobytes a second.  The longest cost delay could not keep much less. */
#define SMALLEST_SHARE 64

/* The server's defaults, which are the least that the rate relies on. */
#define DIRTY_PAGE_COST 20
#define PAGE_COST 1

/*
 * The cost delay pauses about this often.  The server cuts a pause short if the balance
 * is over four times the limit, so the limit must not be far below the cost of a page.
 */
#define PAUSE_SECONDS 0.02
#define LEAST_COST_LIMIT 10
#define MOST_COST_LIMIT 10000
#define LONGEST_COST_DELAY 100.0

int
parse_wal_rate(const char *name, const char *value)
{
	int64 bytes = parse_rate(name, value, 1024);

	if (bytes != 0 && (bytes / 1024 < SMALLEST_SHARE || bytes / 1024 > PG_INT32_MAX))
		usage_error(
			format("%s must be 0, or from 64kB to 1TB; a bare number counts kilobytes", name));
	return (int) (bytes / 1024);
}

int
parse_slowdown(const char *name, const char *value)
{
	double percent = parse_percentage(name, value);

	if (percent != floor(percent))
		usage_error(format("%s must be a whole number of percent, such as 15", name));
	return (int) percent;
}

bool
has_limits(Limits limits)
{
	return limits.wal_rate > 0 || limits.slowdown > 0;
}

static void
raise_cost(SessionPlan *sessions, const char *name, int least)
{
	add_derived_setting(sessions, name,
						format("greatest(current_setting('%s')::int, %d)::text", name, least));
}

void
plan_limits(const Server *server, SessionPlan *sessions, Limits limits)
{
	if (limits.wal_rate > 0)
	{
		require_own_sessions(sessions, "--max-wal-rate");
		sessions->limit_option = "--max-wal-rate";
		raise_cost(sessions, "vacuum_cost_page_dirty", DIRTY_PAGE_COST);
		raise_cost(sessions, "vacuum_cost_page_hit", PAGE_COST);
		raise_cost(sessions, "vacuum_cost_page_miss", PAGE_COST);
	}
	if (limits.slowdown == 0)
		return;

	require_own_sessions(sessions, "--max-slowdown");
	if (!sessions->uses_engine)
		fail(format("--max-slowdown needs the engine, but this would run%s",
					sessions->stock_note + strlen(",")),
			 "--max-wal-rate works on any server.");
	if (!has_engine_setting(server, server->connection, UPKEEP_MAX_SLOWDOWN_SETTING))
		fail("--max-slowdown needs release 0.4.0 or later of the server's library",
			 "Install that, or use --max-wal-rate.");
	sessions->limit_option = "--max-slowdown";
	sessions->needs_pacing = true;
	add_session_setting(sessions, UPKEEP_MAX_SLOWDOWN_SETTING, format("%d", limits.slowdown));
}

void
warn_of_failsafe(const Server *server, Limits limits, int64 xid_age, int64 mxid_age)
{
	const char *error;
	Row row;

	if (!has_limits(limits) || !is_overdue(server, xid_age, mxid_age))
		return;
	row = first_row(run_query(
		server, server->connection,
		format("SELECT " INT64_FORMAT " > greatest(current_setting('vacuum_failsafe_age')::int,"
			   " current_setting('autovacuum_freeze_max_age')::int * 1.05) OR " INT64_FORMAT
			   " > greatest(current_setting('vacuum_multixact_failsafe_age')::int,"
			   " current_setting('autovacuum_multixact_freeze_max_age')::int * 1.05)",
			   xid_age, mxid_age),
		&error));
	if (row.result != NULL && !next_flag(&row))
		return;
	pg_log_warning("--max-wal-rate and --max-slowdown will not hold for the oldest tables");
	pg_log_warning_detail("Past vacuum_failsafe_age or vacuum_multixact_failsafe_age, the server "
						  "runs a vacuum at full speed.");
}

const char *
describe_limits(const SessionPlan *sessions, Limits limits)
{
	const char *rate = format("WAL is held to %s/s%s.", format_bytes(limits.wal_rate * 1024.0),
							  sessions->uses_engine ? "" : ", roughly, by the cost delay");
	const char *slowdown = format("Other sessions may be slowed by %d%%.", limits.slowdown);

	if (limits.wal_rate > 0 && limits.slowdown > 0)
		return format("%s %s", rate, slowdown);
	return limits.wal_rate > 0 ? rate : slowdown;
}

/*
 * A table gets the rate in proportion to its part of the work that is left, so that a large
 * one does not crawl on alone.  But each job that may yet start is left half an even share.
 */
int
choose_wal_share(int rate, JobList jobs, int job_limit, const Queue *queue, const Task *task)
{
	int least = Max(rate / (2 * job_limit), SMALLEST_SHARE);
	int64 work = queue->unstarted_cost;
	int others = job_limit - 1;
	int free = rate;
	int64 by_work;

	for_each_busy_job(job, jobs)
	{
		free -= job->wal_share;
		work += job->batch.cost;
		others--;
	}
	if (free < least)
		return 0;
	others = Min(others, queue->unstarted - 1);
	by_work = (int64) ((double) rate * (double) task_cost(task) / (double) work);
	return (int) Max(Min(Max(by_work, free / (others + 1)), free - others * least), least);
}

/* A batch may mix catalogs, which the engine leaves to stock, with other tables. */
bool
needs_cost_delay(const Job *job, const Task *task)
{
	return job->engine_tables == UNKNOWN || task->table == NULL || task->verb == VERB_ANALYZE ||
		   !task->runs_alone || !engine_takes(task->table);
}

static CostDelay
cost_delay_for(const Server *server, int share)
{
	double cost_a_second = share * 1024.0 / server->block_size * DIRTY_PAGE_COST;
	int limit = (int) Min(Max(cost_a_second * PAUSE_SECONDS, LEAST_COST_LIMIT), MOST_COST_LIMIT);

	return (CostDelay){Min(1000 * limit / cost_a_second, LONGEST_COST_DELAY), limit};
}

static const char *
read_own_cost_delay(const Server *server, Job *job)
{
	const char *error;
	Row row = first_row(run_query(server, job->connection,
								  "SELECT setting, current_setting('vacuum_cost_limit')"
								  " FROM pg_settings WHERE name = 'vacuum_cost_delay'",
								  &error));

	if (row.result == NULL)
		return error;
	job->own_delay.milliseconds = next_real(&row);
	job->own_delay.limit = (int) next_number(&row);
	return NULL;
}

/* The session's own cost delay stays if it is the slower one. */
const char *
apply_wal_share(const Server *server, Job *job, const Task *task, int share)
{
	const char *error = job->own_delay.limit == 0 ? read_own_cost_delay(server, job) : NULL;
	CostDelay delay = cost_delay_for(server, share);
	CostDelay own = job->own_delay;

	if (error != NULL)
		return error;
	if (!needs_cost_delay(job, task) ||
		own.milliseconds * delay.limit > delay.milliseconds * own.limit)
		delay = own;
	job->wal_share = share;
	if (run_query(server, job->connection,
				  format("SET vacuum_cost_delay = %f; SET vacuum_cost_limit = %d%s",
						 delay.milliseconds, delay.limit,
						 job->engine_tables == UNKNOWN ?
							 "" :
							 format("; SET " UPKEEP_MAX_WAL_RATE_SETTING " = %d", share)),
				  &error) == NULL)
		return error;
	return NULL;
}
