/*
 * units.h
 *	  Numbers as people read them, and the clock.
 */
#ifndef UPKEEP_BASE_UNITS_H
#define UPKEEP_BASE_UNITS_H

/* A count, size or duration that could not be had.  It never stands for zero. */
#define UNKNOWN (-1)

extern const char *format_count(int64 count);
extern const char *format_counted(int64 count, const char *noun);
extern const char *format_bytes(double bytes);
extern const char *format_duration(double seconds);
extern const char *format_percent(double part, double whole);

/* Seconds since some moment, on a clock that is never set back. */
extern double clock_seconds(void);

/* Sleeps until a moment of clock_seconds.  It may return early, and does so on a signal. */
extern void pause_until(double moment);

#endif
