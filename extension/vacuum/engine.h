/*
 * engine.h
 *	  Vacuums one heap table.  README.md in this directory explains why it is safe.
 */
#ifndef UPKEEP_ENGINE_H
#define UPKEEP_ENGINE_H

#include "commands/vacuum.h"
#include "utils/relcache.h"

#define RING_AUTOMATIC (-1)

/* A ring that outlives one table, so that many small ones do not each evict their share. */
typedef struct LastingRing
{
	MemoryContext memory;
	BufferAccessStrategy ring;
} LastingRing;

/* For the leader and its workers together. */
typedef struct CostBudget
{
	double delay; /* milliseconds; 0 for none */
	int limit;
} CostBudget;

typedef struct EngineOptions
{
	VacuumParams params;
	int ring_kilobytes; /* for all processes together; 0 for no ring, or RING_AUTOMATIC */
	bool write_once;
	CostBudget cost;
	LastingRing *serial_ring;

	/*
	 * If set, the leader calls this every few pages and while it waits for workers.  It may
	 * change the budget, and must not wait: within an index, a buffer lock is held.
	 */
	void (*poll)(CostBudget *cost);
} EngineOptions;

typedef struct EngineTotals
{
	int64 pages_scanned;
	int64 pages_dirtied;
	int64 tuples_removed;
	int64 tuples_not_removable;
	int64 wal_bytes;
	int workers_launched;
} EngineTotals;

/* Those of a plain VACUUM in this session.  They last as long as the current memory context. */
extern void engine_default_options(EngineOptions *options);

/* Only table_run_engine() calls this. */
extern void engine_vacuum(Relation table, const EngineOptions *options, EngineTotals *totals);

#endif
