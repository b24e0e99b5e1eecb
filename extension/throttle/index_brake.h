/*
 * index_brake.h
 *	  Makes the code of an index obey the limits on WAL, and any of the server's code keep the pace.
 */
#ifndef UPKEEP_INDEX_BRAKE_H
#define UPKEEP_INDEX_BRAKE_H

#include "throttle/throttle.h"

/*
 * Calls the function, which owns the server's cost variables for that long.  The flag
 * says that one of its delay points holds a buffer lock, and others do not.
 */
extern void index_brake_run(Throttle *throttle, bool avoids_locked_delays, void (*work)(void *),
							void *argument);

/* The two halves of that, for a caller that sees to errors itself.  Stopping twice does no harm. */
extern void index_brake_start(Throttle *throttle, bool avoids_locked_delays);
extern void index_brake_stop(Throttle *throttle);

/*
 * For the callback of an index scan, during such a call.  Takes the current share of
 * the cost budget, and then decides anew.  Returns whether a pause is on.
 */
extern bool index_brake_poll(Throttle *throttle);

#endif
