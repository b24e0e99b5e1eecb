/*
 * history.h
 *	  The latest jobs that have ended.
 */
#ifndef UPKEEP_SCHEDULER_HISTORY_H
#define UPKEEP_SCHEDULER_HISTORY_H

#include "scheduler/records.h"
#include "scheduler/state.h"

extern const SharedPart history_part;

/* For the launcher, which holds the lock exclusively. */
extern void history_add(const Job *job);

/* Returns a copy of the jobs, the oldest first. */
extern Job *history_copy(int *count);

#endif
