/*
 * queue.h
 *	  The tables that are due, and what became of their jobs.  Only for the launcher.
 */
#ifndef UPKEEP_SCHEDULER_QUEUE_H
#define UPKEEP_SCHEDULER_QUEUE_H

#include "scheduler/facts.h"

/* Which tables a job may be started for. */
typedef struct Room
{
	BlockNumber max_pages;
	bool for_wraparound; /* such a table may have any size */
	TimestampTz due_by;
} Room;

extern void queue_clear(void); /* also before anything else */
extern void queue_forget(Oid database);

extern void queue_begin_inspection(Oid database);
extern bool queue_report(const Target *target, Finding finding, const TableFacts *facts,
						 TimestampTz round_start);
extern void queue_end_inspection(Oid database);

extern bool queue_choose(const Room *room, Job *job);
extern void queue_begin(const Room *room, const Job *job);
extern void queue_finish(Job *job);
extern void queue_postpone(Oid database);

extern void queue_publish(bool at_once);

#endif
