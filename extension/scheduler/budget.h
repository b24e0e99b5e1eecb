/*
 * budget.h
 *	  Divides autovacuum's cost budget among the running jobs.
 */
#ifndef UPKEEP_SCHEDULER_BUDGET_H
#define UPKEEP_SCHEDULER_BUDGET_H

#include "scheduler/state.h"

/* For the launcher. */
extern void budget_divide(void);

extern CostBudget budget_of(Slot *slot);

#endif
