/*
 * queue.c
 *	  The tables that are due, and what became of their jobs.
 *
 * The queue is an unordered array.  An entry stays for as long as its table is
 * due, and so carries the table's back-off from one attempt to the next.  It also
 * stays while the cutoff of the table's last vacuum is still the current one.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "scheduler/queue.h"
#include "scheduler/settings.h"

#define GIVING_WAY_WARNING_INTERVAL 3

#define foreach_entry(entry)                                                                       \
	for (QueueEntry *entry = scheduler_state->queue;                                               \
		 entry < scheduler_state->queue + scheduler_state->queue_length; entry++)

static QueueEntry *
find(Oid database, Oid table)
{
	foreach_entry(entry)
	{
		if (entry->target.database == database && entry->target.table == table)
			return entry;
	}
	return NULL;
}

/* In a full queue, takes the place of the least urgent entry, or returns NULL. */
static QueueEntry *
add_entry(const Need *need)
{
	QueueEntry *place = NULL;

	if (scheduler_state->queue_length < QUEUE_SIZE)
		place = &scheduler_state->queue[scheduler_state->queue_length++];
	else
	{
		foreach_entry(entry)
		{
			if (!entry->running &&
				policy_compare_urgency(&entry->need, place != NULL ? &place->need : need) < 0)
				place = entry;
		}
	}

	if (place != NULL)
		memset(place, 0, sizeof(QueueEntry));
	return place;
}

void
queue_begin_inspection(Oid database)
{
	state_lock(LW_EXCLUSIVE);
	foreach_entry(entry)
	{
		if (entry->target.database == database)
			entry->seen = false;
	}
	state_unlock();
}

static void
update_entry(QueueEntry *entry, const Target *target, const Need *need)
{
	if (need->reason == REASON_NONE)
		*entry = (QueueEntry){.last = entry->last};
	else if (entry->need.reason == REASON_NONE)
		entry->due_since = GetCurrentTimestamp();
	entry->target = *target;
	entry->need = *need;
	entry->seen = true;
}

/* Without facts, the table was locked, and any entry stays as it is. */
void
queue_report(const Target *target, const TableFacts *facts)
{
	QueueEntry *entry;

	state_lock(LW_EXCLUSIVE);
	entry = find(target->database, target->table);
	if (entry != NULL && (entry->running || facts == NULL))
		entry->seen = true;
	else if (facts != NULL)
	{
		LastVacuum last = entry != NULL ? entry->last : (LastVacuum){0};
		Need need = policy_assess(facts, &last);

		if (entry == NULL && need.reason != REASON_NONE)
			entry = add_entry(&need);
		if (entry != NULL && (need.reason != REASON_NONE || last.cutoffs.xid == facts->cutoffs.xid))
			update_entry(entry, target, &need);
	}
	state_unlock();
}

/* Removes the database's entries that the inspection did not renew. */
void
queue_end_inspection(Oid database)
{
	int kept = 0;

	state_lock(LW_EXCLUSIVE);
	foreach_entry(entry)
	{
		if (entry->target.database != database || entry->seen || entry->running)
			scheduler_state->queue[kept++] = *entry;
	}
	scheduler_state->queue_length = kept;
	state_unlock();
}

void
queue_forget(Oid database)
{
	queue_begin_inspection(database);
	queue_end_inspection(database);
}

void
queue_clear(void)
{
	state_lock(LW_EXCLUSIVE);
	scheduler_state->queue_length = 0;
	state_unlock();
}

/* A full queue may have turned some of the database's tables away. */
bool
queue_has_work(Oid database)
{
	bool found;

	state_lock(LW_SHARED);
	found = scheduler_state->queue_length == QUEUE_SIZE;
	foreach_entry(entry) found |=
		entry->target.database == database && entry->need.reason != REASON_NONE;
	state_unlock();
	return found;
}

/* Makes a job of the most urgent table that is ready and no larger than this. */
bool
queue_take(BlockNumber max_pages, Job *job)
{
	TimestampTz now = GetCurrentTimestamp();
	QueueEntry *best = NULL;

	state_lock(LW_EXCLUSIVE);
	foreach_entry(entry)
	{
		if ((entry->need.vacuum || entry->need.analyze) && !entry->running &&
			entry->retry_at <= now && entry->need.pages <= max_pages &&
			(best == NULL || policy_compare_urgency(&entry->need, &best->need) > 0))
			best = entry;
	}
	if (best != NULL)
	{
		best->running = true;
		*job = (Job){
			.target = best->target,
			.need = best->need,
			.last = best->last,
			.times_given_way = best->times_given_way,
			.started_at = now,
		};
	}
	state_unlock();
	return best != NULL;
}

/* For a job that could not be started. */
void
queue_put_back(const Job *job)
{
	QueueEntry *entry;

	state_lock(LW_EXCLUSIVE);
	entry = find(job->target.database, job->target.table);
	if (entry != NULL)
		entry->running = false;
	state_unlock();
}

static void
apply_outcome(QueueEntry *entry, const Job *job)
{
	int64 pause = scheduler_naptime;

	entry->running = false;
	entry->last = job->last;
	entry->was_locked = job->outcome == OUTCOME_LOCKED;

	switch (job->outcome)
	{
		case OUTCOME_DONE:
		case OUTCOME_NOT_DUE:
			*entry = (QueueEntry){.target = job->target, .last = job->last, .seen = true};
			return;
		case OUTCOME_GAVE_WAY:
			entry->times_given_way = job->times_given_way;
			pause = policy_retry_milliseconds(scheduler_naptime, entry->times_given_way, false);
			break;
		case OUTCOME_FAILED:
			strlcpy(entry->last_error, job->message, MESSAGE_SIZE);
			pause = policy_retry_milliseconds(scheduler_naptime, ++entry->failures, true);
			break;
		case OUTCOME_STOPPED:
		case OUTCOME_LOCKED:
			break;
	}
	entry->retry_at = TimestampTzPlusMilliseconds(job->finished_at, pause);
}

static void
report_giving_way(const Job *job)
{
	const Target *target = &job->target;
	bool starving = job->times_given_way % GIVING_WAY_WARNING_INTERVAL == 0;

	ereport(starving ? WARNING : LOG,
			errmsg_plural("pg_upkeep: vacuum of table \"%s.%s.%s\" has given way %d time",
						  "pg_upkeep: vacuum of table \"%s.%s.%s\" has given way %d times in a row",
						  job->times_given_way, NameStr(target->database_name),
						  NameStr(target->schema_name), NameStr(target->table_name),
						  job->times_given_way),
			errdetail("It was cancelled because %s.", job->message),
			starving ? errhint("Lock the table less often, or vacuum it by hand.") : 0);
}

void
queue_finish(Job *job)
{
	QueueEntry *entry;

	job->finished_at = GetCurrentTimestamp();
	if (job->outcome == OUTCOME_GAVE_WAY)
	{
		job->times_given_way++;
		report_giving_way(job);
	}

	state_lock(LW_EXCLUSIVE);
	entry = find(job->target.database, job->target.table);
	if (entry != NULL)
		apply_outcome(entry, job);
	if (job->outcome != OUTCOME_LOCKED && job->outcome != OUTCOME_NOT_DUE)
		scheduler_state->history[scheduler_state->jobs_recorded++ % HISTORY_SIZE] = *job;
	state_unlock();
}
