/*
 * forced.h
 *	  The settings that the scheduler's processes force on themselves.
 */
#ifndef UPKEEP_SCHEDULER_FORCED_H
#define UPKEEP_SCHEDULER_FORCED_H

#include "storage/block.h"

#include "throttle/cost.h"

/* Every process calls this before it connects. */
extern void forced_at_start(void);

/* The rest is for a job. */
extern void forced_max_slowdown(int percent);
extern void forced_compression(BlockNumber table_pages);
extern void forced_for_vacuum(void);
extern void forced_for_stock(CostBudget cost);
extern void forced_brief_lock_waits(bool brief);
extern void forced_deadlock_checks(bool check);

#endif
