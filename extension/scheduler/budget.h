/*
 * budget.h
 *	  Divides autovacuum's cost budget among the running jobs.
 */
#ifndef UPKEEP_SCHEDULER_BUDGET_H
#define UPKEEP_SCHEDULER_BUDGET_H

#include "scheduler/records.h"
#include "scheduler/state.h"

extern const SharedPart budget_part;

/* For the launcher. */
extern void budget_divide(void);

/* The same, with the job that is about to be handed to this slot in place of the slot's own. */
extern void budget_divide_for(int slot_number, const Job *job);

/* Takes no lock, so a job may ask while it holds a buffer's lock. */
extern CostBudget budget_of(int slot_number);

/* The budget of the server's own VACUUM or ANALYZE, which cannot follow later changes. */
extern CostBudget budget_for_stock(int slot_number, const Need *need);

#endif
