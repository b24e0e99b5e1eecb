/*
 * slots.h
 *	  The shared records through which the launcher and each of its workers talk.
 */
#ifndef UPKEEP_SCHEDULER_SLOTS_H
#define UPKEEP_SCHEDULER_SLOTS_H

#include "scheduler/records.h"
#include "scheduler/state.h"

/* The first slot is the inspector's, and the others are for jobs. */
#define SLOTS 17
#define INSPECTOR_SLOT 0
#define FIRST_JOB_SLOT 1

typedef struct Slot
{
	uint64 ticket; /* 0 if the slot is free */
	pid_t pid;	   /* set and cleared by the worker */
	Job job;

	/* Why the launcher has cancelled the worker, if it has. */
	bool cancelled;
	Outcome cancel_outcome;
	Message cancel_reason;
} Slot;

extern const SharedPart slots_part;

/* For any process.  The slot may be read for as long as the caller holds the lock. */
extern const Slot *slots_get(int number);

/* For the launcher.  Only slots_cancel() expects the caller to hold the lock. */
extern bool slots_free_abandoned(void);
extern uint64 slots_assign(int number, const Job *job);
extern void slots_cancel(int number, Outcome outcome, const char *reason);
extern Job slots_free(int number);

/* For a worker, about its own slot. */
extern bool slots_enter(int number, uint64 ticket, Job *job);
extern int slots_own_number(void);
extern void slots_publish(const Job *job);
extern bool slots_own_is_cancelled(void);
extern void slots_leave(const Job *job);

#endif
