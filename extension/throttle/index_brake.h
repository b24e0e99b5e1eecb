/*
 * index_brake.h
 *	  Makes the code of an index obey the limits on WAL.
 */
#ifndef UPKEEP_INDEX_BRAKE_H
#define UPKEEP_INDEX_BRAKE_H

#include "vacuum/run/state.h"

/* Calls the function, which owns the server's cost variables for that long. */
extern void index_brake_run(Vacuum *vacuum, Relation index, void (*work)(void *), void *argument);

/*
 * For the callback of an index scan, during such a call.  Runs set_cost, which may
 * set the cost variables, and then decides anew.  Returns whether a pause is on.
 */
extern bool index_brake_poll(Vacuum *vacuum, void (*set_cost)(const Vacuum *));

#endif
