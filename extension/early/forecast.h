/*
 * forecast.h
 *	  Foresees the two events that end a page's cheap time: a checkpoint, and its eviction.
 */
#ifndef UPKEEP_EARLY_FORECAST_H
#define UPKEEP_EARLY_FORECAST_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"

/* In milliseconds. */
#define FORECAST_SHORTEST_NAP 100
#define FORECAST_LONGEST_NAP 1000

typedef struct Forecast
{
	TimestampTz time;
	XLogRecPtr redo; /* where the latest checkpoint began, and with it the cycle */
	bool is_closing; /* the next checkpoint is near */
	uint32 sweep;	 /* how far the search for buffers to evict has come; this wraps around */
	long nap;		 /* after this, neither event has come much nearer */
} Forecast;

extern Forecast forecast_make(void);

/* Whether a page that was last used at that point of the sweep may soon be evicted. */
extern bool forecast_is_leaving(const Forecast *now, uint32 sweep);

#endif
