/*
 * dispatch.h
 *	  Gives the tables of the queue to workers, and takes their results back.
 */
#ifndef UPKEEP_SCHEDULER_DISPATCH_H
#define UPKEEP_SCHEDULER_DISPATCH_H

/* All of these are for the launcher.  Waiting workers are sent away unless jobs may start. */
extern void dispatch_collect(bool may_start);

/* Returns false if a job has to wait for a process. */
extern bool dispatch_start(void);

/* Whether a table is ready while all of scheduler_max_workers are taken. */
extern bool dispatch_lacks_worker(void);

#endif
