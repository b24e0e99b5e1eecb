/*
 * rates.c
 *	  The earlier reading against which a watched server's rates are measured.
 */
#include "postgres_fe.h"

#include "status/rates.h"

/* Rates are measured over a time that is between one and two of these windows long. */
#define RATE_WINDOW_SECONDS 300

void
keep_reading(RateWindow *window, Reading latest)
{
	if (window->newer.at == 0 || latest.at - window->newer.at >= RATE_WINDOW_SECONDS)
	{
		window->older = window->newer.at == 0 ? latest : window->newer;
		window->newer = latest;
	}
}
