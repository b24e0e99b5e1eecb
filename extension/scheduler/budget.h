/*
 * budget.h
 *	  Says how fast each running job may go: its cost budget, its pace and its WAL.
 */
#ifndef UPKEEP_SCHEDULER_BUDGET_H
#define UPKEEP_SCHEDULER_BUDGET_H

#include "scheduler/records.h"
#include "scheduler/state.h"
#include "throttle/gauge.h"

extern const SharedPart budget_part;

/* For the launcher. */
extern void budget_divide(void);

/* The same, with the job that is about to be handed to this slot in place of the slot's own. */
extern void budget_divide_for(int slot_number, const Job *job);

/* For a job's worker, once, before it forces any cost setting on itself. */
extern void budget_join(int slot_number);

/* How the slot's job is paced. */
typedef struct JobPace
{
	int max_slowdown; /* percent, with the effort added */
	int effort;		  /* percent */
	PaceReading reading;
} JobPace;

extern JobPace budget_pace_of(int slot_number);

/* Takes no lock, so a job may ask while it holds a buffer's lock. */
extern CostBudget budget_of(int slot_number);

/* The budget of the server's own VACUUM or ANALYZE, which cannot follow later changes. */
extern CostBudget budget_for_stock(int slot_number, const Need *need);

#endif
