/*
 * choice.h
 *	  Which database gets the next pass, and when.
 */
#ifndef UPKEEP_EARLY_CHOICE_H
#define UPKEEP_EARLY_CHOICE_H

#include "early/forecast.h"

extern void choice_begin_cycle(void);

/* Returns InvalidOid if no pass is due. */
extern Oid choice_next(const Forecast *now);

/* The database had its turn, in which so many pages were settled. */
extern void choice_served(const Forecast *now, Oid database, int settled);

/* The milliseconds until a pass may be due. */
extern long choice_nap(const Forecast *now);

#endif
