/*
 * queue.h
 *	  The tables that are due, and what became of their jobs.  Each call takes the lock.
 */
#ifndef UPKEEP_SCHEDULER_QUEUE_H
#define UPKEEP_SCHEDULER_QUEUE_H

#include "scheduler/state.h"

/* For an inspector. */
extern void queue_begin_inspection(Oid database);
extern void queue_report(const Target *target, const TableFacts *facts);
extern void queue_end_inspection(Oid database);

/* For the launcher. */
extern bool queue_has_work(Oid database);
extern void queue_forget(Oid database);
extern void queue_clear(void);
extern bool queue_take(BlockNumber max_pages, Job *job);
extern void queue_put_back(const Job *job);
extern void queue_finish(Job *job);

#endif
