/*
 * starter.h
 *	  Starts, stops and collects the one worker that there is at a time.
 */
#ifndef UPKEEP_EARLY_STARTER_H
#define UPKEEP_EARLY_STARTER_H

#include "early/forecast.h"

/* Starts a pass if one is due.  Returns false while the server has no process to spare. */
extern bool starter_start(const Forecast *now);
extern void starter_collect(const Forecast *now);

/* The worker leaves after its slice, and its results are dropped. */
extern void starter_stop(void);

#endif
