/*
 * queue.c
 *	  The tables that are due, and what became of their jobs.
 *
 * The queue lives in the launcher's own memory, and has no limit.  With one, the
 * table that was left out might be the only one that a vacuum could help.
 *
 * An entry stays for as long as its table is due, and so carries the table's
 * back-off from one attempt to the next.  It also stays until the removal cutoff
 * has moved since the table's last vacuum, so that no vacuum is repeated in vain.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "scheduler/checkpoints.h"
#include "scheduler/history.h"
#include "scheduler/queue.h"
#include "scheduler/settings.h"

#define GIVING_WAY_WARNING_INTERVAL 3
#define SHOWN_QUEUE_SIZE 1024

/* Sorting a long queue takes time, so a busy launcher does that only once in this interval. */
#define PUBLISH_MILLISECONDS 1000

typedef struct Member
{
	TableKey key;
	dlist_node link;
	QueueEntry entry;
} Member;

/*
 * Jobs are chosen by each of these orders in turn.  By urgency alone, tables that
 * keep failing, are locked or fall due again at once could take every job.
 */
typedef enum Order
{
	MOST_URGENT,
	MOST_URGENT_WITHOUT_SETBACKS,
	LONGEST_WAITING,
	ORDERS
} Order;

/* What the views see: a copy of the most urgent entries. */
static struct
{
	int64 tables_due;
	bool is_paused;
	int length;
	QueueEntry entries[SHOWN_QUEUE_SIZE];
} *shown;

const SharedPart queue_part = {.size = sizeof(*shown), .address = (void **) &shown};

static HTAB *members;
static dlist_head member_list;
static bool changed;	  /* since it was published */
static bool may_have_hot; /* if not, a room for hot tables alone needs no search */

/*
 * The order that chooses the next job.  Jobs beyond scheduler_max_workers rotate by
 * themselves.  Otherwise they could take every turn of one order, which the regular
 * jobs would then never get.
 */
static Order regular_order;
static Order additional_order;

static Member *
member_at(dlist_node *link)
{
	return dlist_container(Member, link, link);
}

static Member *
find_member(const Target *target)
{
	return hash_search(members, &(TableKey){target->database, target->table}, HASH_FIND, NULL);
}

static QueueEntry *
find(const Target *target)
{
	Member *member = find_member(target);

	return member != NULL ? &member->entry : NULL;
}

static QueueEntry *
add(const Target *target)
{
	Member *member =
		hash_search(members, &(TableKey){target->database, target->table}, HASH_ENTER, NULL);

	dlist_push_tail(&member_list, &member->link);
	member->entry = (QueueEntry){0};
	return &member->entry;
}

void
queue_clear(void)
{
	Assert(state_runs_in(PROCESS_LAUNCHER));
	if (members != NULL && dlist_is_empty(&member_list))
		return;

	hash_destroy(members);
	members = hash_create("pg_upkeep queue", 256,
						  &(HASHCTL){.keysize = sizeof(TableKey), .entrysize = sizeof(Member)},
						  HASH_ELEM | HASH_BLOBS);
	dlist_init(&member_list);
	changed = true;
}

void
queue_begin_inspection(Oid database)
{
	dlist_iter position;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	dlist_foreach(position, &member_list)
	{
		Member *member = member_at(position.cur);

		if (member->key.database == database)
			member->entry.seen = false;
	}
}

static void
update_entry(QueueEntry *entry, const Target *target, const Need *need, TimestampTz round_start)
{
	if (need->reason == REASON_NONE)
		*entry = (QueueEntry){.last = entry->last};
	else if (entry->need.reason == REASON_NONE)
		entry->due_since = round_start;

	/*
	 * An ordinary job gives way to anybody.  Its pause must not hold up freezing,
	 * which does not.
	 */
	if (policy_is_wraparound(need->reason) && !policy_is_wraparound(entry->need.reason) &&
		entry->failures == 0)
		entry->retry_at = 0;

	entry->target = *target;
	entry->need = *need;
	entry->seen = true;
	changed = true;
	may_have_hot |= need->hot;
}

/* Enters what an inspector found out about a table.  Returns whether the table is due. */
bool
queue_take_finding(const Target *target, Finding finding, const SchedulingFacts *facts,
				   TimestampTz round_start)
{
	QueueEntry *entry = find(target);

	Assert(finding != FINDING_EXCLUDED && finding != FINDING_NOT_OURS);
	if (entry != NULL && (entry->running || finding == FINDING_LOCKED))
		entry->seen = true;
	else if (finding != FINDING_LOCKED)
	{
		LastVacuum last = entry != NULL ? entry->last : (LastVacuum){0};
		Need need = policy_assess(facts, &last);

		need.hot = entry != NULL && entry->need.hot;
		if (entry == NULL && need.reason != REASON_NONE)
			entry = add(target);
		if (entry != NULL && (need.reason != REASON_NONE || last.cutoffs.xid == facts->cutoffs.xid))
			update_entry(entry, target, &need, round_start);
	}
	return entry != NULL && entry->need.reason != REASON_NONE;
}

/* Removes the database's entries that the inspection did not renew. */
void
queue_end_inspection(Oid database)
{
	dlist_mutable_iter position;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	dlist_foreach_modify(position, &member_list)
	{
		Member *member = member_at(position.cur);

		if (member->key.database == database && !member->entry.seen && !member->entry.running)
		{
			dlist_delete(&member->link);
			hash_search(members, &member->key, HASH_REMOVE, NULL);
			changed = true;
		}
	}
}

void
queue_forget(Oid database)
{
	queue_begin_inspection(database);
	queue_end_inspection(database);
}

static bool
had_setbacks(const QueueEntry *entry)
{
	return entry->was_locked || entry->times_given_way > 0 || entry->failures > 0;
}

/* Enters a table between inspections, unless it is waiting for a vacuum already. */
void
queue_offer(const Target *target, const Need *need)
{
	QueueEntry *entry = find(target);

	Assert(state_runs_in(PROCESS_LAUNCHER));
	if (entry == NULL)
		entry = add(target);
	if (!entry->running && !entry->need.vacuum &&
		(!had_setbacks(entry) || entry->may_vacuum_meanwhile))
		update_entry(entry, target, need, GetCurrentTimestamp());
}

static bool
comes_before(const QueueEntry *first, const QueueEntry *second, Order order)
{
	TimestampTz first_ready = Max(first->due_since, first->retry_at);
	TimestampTz second_ready = Max(second->due_since, second->retry_at);

	if (order == MOST_URGENT_WITHOUT_SETBACKS && had_setbacks(first) != had_setbacks(second))
		return had_setbacks(second);
	if (order == LONGEST_WAITING && first_ready != second_ready)
		return first_ready < second_ready;
	return policy_compare_urgency(&first->need, &second->need) > 0;
}

/* Only the launcher writes the flag, so it may read it without the lock. */
static bool
is_held_back(const Need *need)
{
	return shown->is_paused && !policy_ignores_pause(need->reason);
}

void
queue_set_paused(bool paused)
{
	Assert(state_runs_in(PROCESS_LAUNCHER));
	if (shown->is_paused == paused)
		return;
	state_lock(LW_EXCLUSIVE);
	shown->is_paused = paused;
	state_unlock();
}

static bool
is_ready(const QueueEntry *entry, const Room *room, TimestampTz now)
{
	const Need *need = &entry->need;

	if (!policy_has_remedy(need) || entry->running || is_held_back(need))
		return false;
	if (entry->retry_at > now && !(entry->may_vacuum_meanwhile && need->vacuum))
		return false;
	if (entry->due_since > room->due_by && !need->hot && need->pages >= room->unranked_pages)
		return false;
	return (room->max_pages > 0 && need->pages <= room->max_pages) ||
		   (room->for_wraparound && policy_is_wraparound(need->reason)) ||
		   (room->for_hot && need->hot);
}

static Job
job_for(const QueueEntry *entry, TimestampTz now)
{
	Reason reason = entry->need.reason;

	return (Job){
		.target = entry->target,
		.need = entry->need,
		.last = entry->last,
		.scope = {.consults_maps = !scheduler_takes_all() || policy_rests_on_map(reason),
				  .counts_shared = !policy_is_wraparound(reason),
				  .closing_cycle = checkpoints_closing_cycle()},
		.only_vacuums = entry->retry_at > now,
		.max_slowdown = scheduler_max_slowdown(),
		.times_given_way = entry->times_given_way,
		.started_at = now,
		.freezing = policy_is_wraparound(reason),
	};
}

static Order *
order_for(const Room *room)
{
	return room->max_pages == MaxBlockNumber ? &regular_order : &additional_order;
}

/* Makes a job of the table whose turn it is.  Nothing changes until queue_begin(). */
bool
queue_choose(const Room *room, Job *job)
{
	TimestampTz now = GetCurrentTimestamp();
	const QueueEntry *best = NULL;
	dlist_iter position;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	if (room->max_pages == 0 && !room->for_wraparound && !(room->for_hot && may_have_hot))
		return false;

	may_have_hot = false;
	dlist_foreach(position, &member_list)
	{
		const QueueEntry *entry = &member_at(position.cur)->entry;

		may_have_hot |= entry->need.hot;
		if (is_ready(entry, room, now) &&
			(best == NULL || comes_before(entry, best, *order_for(room))))
			best = entry;
	}
	if (best == NULL)
		return false;

	*job = job_for(best, now);
	return true;
}

/* The same, for the first table of that size that was entered after another of its database. */
bool
queue_choose_after(const Target *previous, BlockNumber max_pages, Job *job)
{
	TimestampTz now = GetCurrentTimestamp();
	Room room = {.max_pages = max_pages, .due_by = DT_NOEND};
	Member *member = find_member(previous);

	Assert(state_runs_in(PROCESS_LAUNCHER));
	while (member != NULL && dlist_has_next(&member_list, &member->link))
	{
		member = member_at(dlist_next_node(&member_list, &member->link));
		if (member->key.database == previous->database && is_ready(&member->entry, &room, now) &&
			!had_setbacks(&member->entry))
		{
			*job = job_for(&member->entry, now);
			return true;
		}
	}
	return false;
}

/* Updates the entry's copy at once, so that the views of the queue and of the jobs agree. */
static void
show_change(const QueueEntry *entry)
{
	Assert(state_is_locked(LW_EXCLUSIVE));
	for (int i = 0; i < shown->length; i++)
	{
		const Target *target = &shown->entries[i].target;

		if (target->database == entry->target.database && target->table == entry->target.table)
			shown->entries[i] = *entry;
	}
	changed = true;
}

/* The room is NULL if the job was not chosen by turn. */
void
queue_begin(const Room *room, const Job *job)
{
	QueueEntry *entry = find(&job->target);

	if (room != NULL)
		*order_for(room) = (*order_for(room) + 1) % ORDERS;
	Assert(entry != NULL && !entry->running);
	entry->running = true;
	state_lock(LW_EXCLUSIVE);
	show_change(entry);
	state_unlock();
}

static void
apply_outcome(QueueEntry *entry, const Job *job)
{
	int64 pause = scheduler_naptime;

	entry->running = false;
	entry->last = job->last;
	entry->was_locked = job->outcome == OUTCOME_LOCKED;

	/* An analysis that keeps failing must not keep the table from being vacuumed. */
	entry->may_vacuum_meanwhile =
		job->outcome == OUTCOME_FAILED ?
			job->is_past_vacuum :
			job->only_vacuums && (job->outcome == OUTCOME_DONE || job->outcome == OUTCOME_NOT_DUE);
	if (entry->may_vacuum_meanwhile)
		entry->need.vacuum = false;
	if (entry->may_vacuum_meanwhile && job->outcome != OUTCOME_FAILED)
		return;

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
			entry->last_error = job->message;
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
			errdetail("It was cancelled because %s.", job->message.text),
			starving ? errhint("Lock the table less often, or vacuum it by hand.") : 0);
}

void
queue_finish(Job *job)
{
	QueueEntry *entry = find(&job->target);

	Assert(state_runs_in(PROCESS_LAUNCHER));
	job->finished_at = GetCurrentTimestamp();
	if (job->outcome == OUTCOME_GAVE_WAY)
	{
		job->times_given_way++;
		report_giving_way(job);
	}

	state_lock(LW_EXCLUSIVE);
	if (entry != NULL)
	{
		apply_outcome(entry, job);
		show_change(entry);
	}
	history_add(job);
	state_unlock();
}

/* Treats all the waiting tables of a database as locked, for a naptime. */
void
queue_postpone(Oid database)
{
	TimestampTz retry_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), scheduler_naptime);
	dlist_iter position;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	dlist_foreach(position, &member_list)
	{
		QueueEntry *entry = &member_at(position.cur)->entry;

		if (entry->target.database == database && entry->need.reason != REASON_NONE &&
			!entry->running)
		{
			entry->was_locked = true;
			entry->retry_at = Max(entry->retry_at, retry_at);
		}
	}
	changed = true;
}

static int
most_urgent_first(const ListCell *first, const ListCell *second)
{
	const QueueEntry *one = lfirst(first);
	const QueueEntry *other = lfirst(second);
	int order = policy_compare_urgency(&other->need, &one->need);

	return order != 0 ? order : (int) other->running - (int) one->running;
}

/* Copies the most urgent entries to shared memory. */
void
queue_publish(bool at_once)
{
	static TimestampTz published_at;
	TimestampTz now = GetCurrentTimestamp();
	List *due = NIL;
	dlist_iter position;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	if (!changed || (!at_once && hash_get_num_entries(members) > SHOWN_QUEUE_SIZE &&
					 !TimestampDifferenceExceeds(published_at, now, PUBLISH_MILLISECONDS)))
		return;

	dlist_foreach(position, &member_list)
	{
		QueueEntry *entry = &member_at(position.cur)->entry;

		if (entry->need.reason != REASON_NONE)
			due = lappend(due, entry);
	}
	list_sort(due, most_urgent_first);

	state_lock(LW_EXCLUSIVE);
	shown->tables_due = list_length(due);
	shown->length = Min(list_length(due), SHOWN_QUEUE_SIZE);
	for (int i = 0; i < shown->length; i++)
		shown->entries[i] = *(QueueEntry *) list_nth(due, i);
	state_unlock();

	list_free(due);
	published_at = now;
	changed = false;
}

/* Empties the views as the launcher exits. */
void
queue_withdraw(void)
{
	Assert(state_runs_in(PROCESS_LAUNCHER) && state_is_locked(LW_EXCLUSIVE));
	shown->tables_due = 0;
	shown->length = 0;
}

QueueEntry *
queue_copy_shown(int *count)
{
	QueueEntry *entries = palloc_array(QueueEntry, SHOWN_QUEUE_SIZE);

	state_lock(LW_SHARED);
	*count = shown->length;
	memcpy(entries, shown->entries, *count * sizeof(QueueEntry));
	for (int i = 0; i < *count; i++)
		entries[i].is_paused = is_held_back(&entries[i].need);
	state_unlock();
	return entries;
}

int64
queue_tables_due(void)
{
	Assert(state_is_locked(LW_SHARED));
	return shown->tables_due;
}
