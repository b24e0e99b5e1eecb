/*
 * table.h
 *	  The gate through which every table reaches the engine.
 */
#ifndef UPKEEP_TABLE_H
#define UPKEEP_TABLE_H

#include "vacuum/engine.h"

typedef enum TableOutcome
{
	TABLE_VACUUMED,
	TABLE_SKIPPED,	/* gone, locked or not permitted; any warning has been given */
	TABLE_FOR_STOCK /* untouched: not a kind of table that the engine takes */
} TableOutcome;

extern TableOutcome table_vacuum(Oid table, RangeVar *name, const EngineOptions *options,
								 EngineTotals *totals);
extern bool table_vacuum_is_running(void);

/* The table must have passed this gate, or the same steps in the server's own vacuum. */
extern void table_run_engine(Relation table, const EngineOptions *options, EngineTotals *totals);

#endif
