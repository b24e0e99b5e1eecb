/*
 * rounds.h
 *	  The launcher's rounds of inspections.
 */
#ifndef UPKEEP_SCHEDULER_ROUNDS_H
#define UPKEEP_SCHEDULER_ROUNDS_H

#include "datatype/timestamp.h"

extern void rounds_collect(void);
extern bool rounds_advance(void);
extern void rounds_hasten(void);
extern void rounds_bring_forward(void);
extern void rounds_watch_for_surge(void);
extern void rounds_abandon(void);
extern bool rounds_under_way(void);
extern TimestampTz rounds_next_start(void);
extern TimestampTz rounds_ranked_until(void);

#endif
