/*
 * changes.h
 *	  Reads from the WAL which heap pages have changed in this cycle.
 */
#ifndef UPKEEP_EARLY_CHANGES_H
#define UPKEEP_EARLY_CHANGES_H

#include "early/forecast.h"

/* Adds some to the backlog.  Returns false if more WAL is waiting. */
extern bool changes_read(const Forecast *now);

/* How far the WAL has been read, if at all.  After the second, reading begins anew. */
extern XLogRecPtr changes_position(void);
extern void changes_forget(void);

#endif
