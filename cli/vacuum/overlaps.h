/*
 * overlaps.h
 *	  Takes from each shard and chunk the work that its table's statement will do.
 */
#ifndef UPKEEP_VACUUM_OVERLAPS_H
#define UPKEEP_VACUUM_OVERLAPS_H

#include "vacuum/families.h"

/*
 * Takes one database's tables, as relate_tables has left them.  The candidates are those
 * that the user's names led to, before their ages and counters were looked at.
 */
extern void settle_overlaps(const Lookup *lookup, const TableList *candidates, Selected **tables,
							int count);

#endif
