/*
 * options.h
 *	  What the engine's caller asks for, and what it is told afterwards.
 */
#ifndef UPKEEP_VACUUM_OPTIONS_H
#define UPKEEP_VACUUM_OPTIONS_H

#include "commands/vacuum.h"

#include "throttle/cost.h"
#include "vacuum/run/plan.h"

/* A ring that outlives one table, so that many small ones do not each evict their share. */
typedef struct LastingRing
{
	MemoryContext memory;
	BufferAccessStrategy ring;
} LastingRing;

typedef struct EngineOptions
{
	VacuumParams params;
	int ring_kilobytes; /* for all processes together; 0 for no ring, or RING_AUTOMATIC */
	bool write_once;
	bool spares_free_space_map; /* a slight change of a page's room is not recorded */
	CostBudget cost;			/* for all processes together */
	LastingRing *serial_ring;

	/*
	 * If set, the leader calls this every few pages and while it waits for workers.  It may
	 * change the budget, and must not wait: within an index, a buffer lock is held.
	 */
	void (*poll)(CostBudget *cost);
} EngineOptions;

typedef struct EngineTotals
{
	int tables;
	int64 pages_scanned;
	int64 pages_dirtied;
	int64 tuples_removed;
	int64 items_freed; /* also those of rows that had been pruned before */
	int64 tuples_not_removable;
	int64 wal_bytes;
	int workers_launched;
} EngineTotals;

#endif
