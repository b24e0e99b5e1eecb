/*
 * cost.h
 *	  One cost budget for several processes.
 */
#ifndef UPKEEP_COST_H
#define UPKEEP_COST_H

#include "port/atomics.h"

typedef struct CostBudget
{
	double delay; /* milliseconds; 0 for none */
	int limit;
} CostBudget;

/* A budget that one process writes and others read, without a lock. */
typedef struct CostShared
{
	pg_atomic_uint32 delay_microseconds;
	pg_atomic_uint32 limit;
} CostShared;

/* The session's vacuum_cost_delay and vacuum_cost_limit. */
extern CostBudget cost_from_settings(void);

/* Puts those back into the server's cost variables. */
extern void cost_restore(void);

extern void cost_init_shared(CostShared *shared);
extern void cost_publish(CostShared *shared, CostBudget budget);
extern CostBudget cost_read(CostShared *shared);

/* Between the first and the last of these, the server's cost variables are ours. */
extern void cost_begin(void);
extern void cost_take_share(CostBudget budget, uint32 sharers);
extern void cost_end(void);

#endif
