/*
 * queue.h
 *	  The tables that are due, and what became of their jobs.
 */
#ifndef UPKEEP_SCHEDULER_QUEUE_H
#define UPKEEP_SCHEDULER_QUEUE_H

#include "scheduler/facts.h"
#include "scheduler/state.h"

typedef struct TableKey
{
	Oid database;
	Oid table;
} TableKey;

typedef struct QueueEntry
{
	Target target;
	Need need; /* if this has no reason, the entry only remembers the last vacuum */
	LastVacuum last;
	TimestampTz due_since;
	bool seen; /* by the current inspection of its database */
	bool running;
	bool is_paused; /* only in the views' copies */

	/* The table's setbacks since its last complete job. */
	bool was_locked;
	int times_given_way;
	int failures;
	TimestampTz retry_at;
	bool may_vacuum_meanwhile; /* what failed last was not a vacuum */
	Message last_error;
} QueueEntry;

/* Which tables a job may be started for. */
typedef struct Room
{
	BlockNumber max_pages;
	bool for_wraparound; /* a table that needs freezing may have any size */
	bool for_hot;		 /* and so may a hot one */

	/* It must have been found due by this time, unless it is hot or has fewer pages than this. */
	TimestampTz due_by;
	BlockNumber unranked_pages;
} Room;

extern const SharedPart queue_part;

/* For the views.  The entries are the most urgent ones, and the count needs the lock. */
extern QueueEntry *queue_copy_shown(int *count);
extern int64 queue_tables_due(void);

/* The rest is for the launcher, which must begin with queue_clear(). */
extern void queue_clear(void);
extern void queue_forget(Oid database);

extern void queue_begin_inspection(Oid database);
extern bool queue_take_finding(const Target *target, Finding finding, const SchedulingFacts *facts,
							   TimestampTz round_start);
extern void queue_end_inspection(Oid database);
extern void queue_offer(const Target *target, const Need *need);

/* While the queue is paused, only tables that need freezing are chosen. */
extern void queue_set_paused(bool paused);

extern bool queue_choose(const Room *room, Job *job);
extern bool queue_choose_after(const Target *previous, BlockNumber max_pages, Job *job);
extern void queue_begin(const Room *room, const Job *job);
extern void queue_finish(Job *job);
extern void queue_postpone(Oid database);

extern void queue_publish(bool at_once);
extern void queue_withdraw(void);

#endif
