/*
 * budget.h
 *	  Divides autovacuum's cost budget among the running jobs.
 */
#ifndef UPKEEP_SCHEDULER_BUDGET_H
#define UPKEEP_SCHEDULER_BUDGET_H

#include "scheduler/policy.h"
#include "scheduler/state.h"

extern const SharedPart budget_part;

/* For the launcher. */
extern void budget_divide(void);

/* Takes no lock, so a job may ask while it holds a buffer's lock. */
extern CostBudget budget_of(int slot_number);

/* The budget of a job's ANALYZE, which cannot follow later changes. */
extern CostBudget budget_for_analyze(int slot_number, const Need *need);

#endif
