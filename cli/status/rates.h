/*
 * rates.h
 *	  The earlier reading against which a watched server's rates are measured.
 */
#ifndef UPKEEP_STATUS_RATES_H
#define UPKEEP_STATUS_RATES_H

#include "status/facts/facts.h"

/* It starts zeroed, and must be zeroed again when the server restarts. */
typedef struct RateWindow
{
	Reading older; /* the one to measure against */
	Reading newer;
} RateWindow;

extern void keep_reading(RateWindow *window, Reading latest);

#endif
