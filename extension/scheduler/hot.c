/*
 * hot.c
 *	  Watches the tables that have just been vacuumed, and may soon be due again.
 *
 * A queue can grow a hundredfold within one naptime.  So for a naptime after a
 * vacuum for dead rows, the launcher glances at the table's counter, which needs
 * no connection to its database.
 *
 * Most vacuums that come of a glance are brief: they do not analyze, and they do
 * not truncate, which would take an exclusive lock every second.  A table whose
 * last vacuum was brief gets a whole one when it has cooled down.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "pgstat.h"
#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "compat/scheduler.h"
#include "scheduler/hot.h"
#include "scheduler/queue.h"
#include "scheduler/settings.h"

/* A table is left alone for this many times as long as its vacuum took. */
#define REST_PER_WORK 10

/* A table that stays hot gets a whole vacuum once in this many naptimes. */
#define NAPTIMES_BETWEEN_TRUNCATIONS 4

typedef struct Watch
{
	TableKey key;
	Target target;
	Need need; /* that of the last vacuum */
	double tolerated_dead_rows;
	int64 dead_rows; /* at the last glance */
	int64 interval;	 /* milliseconds */
	TimestampTz glance_at;
	TimestampTz cools_at;
	TimestampTz truncate_at;
} Watch;

static HTAB *watches;

void
hot_clear(void)
{
	Assert(state_runs_in(PROCESS_LAUNCHER));
	hash_destroy(watches);
	watches = hash_create("pg_upkeep hot tables", 64,
						  &(HASHCTL){.keysize = sizeof(TableKey), .entrysize = sizeof(Watch)},
						  HASH_ELEM | HASH_BLOBS);
}

/* Glances come in steps, so the time is rounded to the nearest. */
static void
plan_glance(Watch *watch, TimestampTz since)
{
	watch->glance_at =
		TimestampTzPlusMilliseconds(since, watch->interval - scheduler_glance_milliseconds() / 2);
}

static void
watch_after(const Job *job, TableKey key, int64 interval)
{
	bool known;
	Watch *watch = hash_search(watches, &key, HASH_ENTER, &known);

	watch->target = job->target;
	watch->need = job->need;
	watch->tolerated_dead_rows = job->tolerated_dead_rows;
	watch->dead_rows = 0;
	watch->interval = Max(interval, scheduler_glance_milliseconds());
	watch->cools_at = TimestampTzPlusMilliseconds(job->finished_at, scheduler_naptime);
	plan_glance(watch, job->started_at);
	if (!known || !job->need.brief)
		watch->truncate_at = TimestampTzPlusMilliseconds(
			job->finished_at, (int64) NAPTIMES_BETWEEN_TRUNCATIONS * scheduler_naptime);
}

void
hot_note_job(const Job *job)
{
	TableKey key = {job->target.database, job->target.table};
	Reason reason = job->need.reason;
	int64 interval =
		REST_PER_WORK * TimestampDifferenceMilliseconds(job->started_at, job->finished_at);

	Assert(state_runs_in(PROCESS_LAUNCHER));
	if (!scheduler_takes_all())
		return;

	if (job->vacuumed &&
		(job->need.brief || (reason == REASON_DEAD_ROWS && interval < scheduler_naptime)))
		watch_after(job, key, interval);
	else if (job->vacuumed || job->outcome == OUTCOME_FAILED ||
			 (job->outcome == OUTCOME_NOT_DUE && reason == REASON_COOLED_DOWN))
		hash_search(watches, &key, HASH_REMOVE, NULL);
}

static int64
read_dead_rows(const Target *target)
{
	const PgStat_StatTabEntry *counters = compat_table_counters(
		IsSharedRelation(target->table) ? InvalidOid : target->database, target->table);

	return counters != NULL ? counters->dead_tuples : 0;
}

static void
offer(const Watch *watch, Reason reason, Gauge gauge, bool brief)
{
	Need need = {
		.reason = reason,
		.gauge = gauge,
		.pages = watch->need.pages,
		.own_cost = watch->need.own_cost,
		.hot = reason == REASON_DEAD_ROWS,
		.brief = brief,
		.vacuum = true,
	};

	queue_offer(&watch->target, &need);
}

static void
glance(Watch *watch, TimestampTz now)
{
	int64 dead_rows = read_dead_rows(&watch->target);

	if (watch->tolerated_dead_rows >= 0 && (double) dead_rows > watch->tolerated_dead_rows)
		offer(watch, REASON_DEAD_ROWS, (Gauge){(double) dead_rows, watch->tolerated_dead_rows},
			  now < watch->truncate_at);

	/* After a wave of vacuums there are thousands of watches, and nearly all stay quiet. */
	else if (dead_rows == watch->dead_rows && !watch->need.hot)
		watch->interval *= 2;
	watch->dead_rows = dead_rows;
	plan_glance(watch, now);
}

/* A table that has cooled down is offered until it gets its job, as no inspection would find it. */
void
hot_glance(void)
{
	TimestampTz now = GetCurrentTimestamp();
	HASH_SEQ_STATUS position;
	Watch *watch;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	hash_seq_init(&position, watches);
	while ((watch = hash_seq_search(&position)) != NULL)
	{
		if (now < watch->cools_at)
		{
			if (now >= watch->glance_at)
				glance(watch, now);
		}
		else if (watch->need.brief && scheduler_may_truncate())
			offer(watch, REASON_COOLED_DOWN, (Gauge){1, 0}, false);
		else
			hash_search(watches, &watch->key, HASH_REMOVE, NULL);
	}
}
