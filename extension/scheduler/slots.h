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

typedef enum Phase
{
	PHASE_WORKING,
	PHASE_FINISHED, /* the worker has left its result, and waits for another job */
	PHASE_DISMISSED /* the launcher has taken the result, and has no other job */
} Phase;

typedef struct Slot
{
	uint64 ticket;		 /* 0 if the slot is free */
	pid_t pid;			 /* set and cleared by the worker */
	struct Latch *latch; /* the worker's, while there is a PID */
	Phase phase;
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
extern bool slots_free(int number, Job *job);
extern bool slots_take_result(int number, Job *job);
extern bool slots_hand_over(int number, const Job *job);
extern void slots_dismiss(int number);

/* For a worker, about its own slot. */
extern bool slots_enter(int number, uint64 ticket, Job *job);
extern int slots_own_number(void);
extern void slots_publish(const Job *job);
extern bool slots_own_is_cancelled(void);
extern bool slots_await_next(Job *job);
extern void slots_leave(const Job *job);

#endif
