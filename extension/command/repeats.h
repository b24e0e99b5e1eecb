/*
 * repeats.h
 *	  Notices a child table that one statement reaches twice.
 */
#ifndef UPKEEP_REPEATS_H
#define UPKEEP_REPEATS_H

#include "commands/vacuum.h"
#include "utils/relcache.h"

typedef struct Repeats Repeats;

/* It lasts as long as the current memory context, and so must the statement. */
extern Repeats *repeats_create(const VacuumStmt *statement);

/* Call this once for each turn of a table.  Under VERBOSE it says that a turn is needless. */
extern bool repeats_is_needless(Repeats *repeats, Relation table, const VacuumParams *params);

#endif
