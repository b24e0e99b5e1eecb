/*
 * quantity.h
 *	  Numbers, percentages, durations and sizes as people type them.
 *
 * Each function returns NULL after storing the value, or else the cause as a
 * constant phrase that can follow "invalid value for --option: ".  None exits,
 * prints or allocates, so restore-wal, whose exit codes steer the server, can
 * use them.  No value is negative, and any other limit is the caller's.
 *
 * Letter case, spaces and a trailing comma make no difference, and thousands may
 * be set apart.  A fraction is written with a point.
 */
#ifndef UPKEEP_BASE_QUANTITY_H
#define UPKEEP_BASE_QUANTITY_H

#define DIGITS "0123456789"
#define SPACES " \t\r\n\f\v"

/* "200000000", "200,000,000", "200_000_000", "200M", "0.2 billion", "2e8" */
extern const char *read_whole_number(const char *text, int64 *number);

/* "50", "50%", "12.5 percent" */
extern const char *read_percentage(const char *text, double *percent);

/* "500ms", "2H", "1.5 hours", "1h30m", "01:30:00".  A bare number counts bare_unit seconds. */
extern const char *read_duration(const char *text, double bare_unit, double *seconds);

/* "512M", "1 gb", "1.5GiB", all in powers of 1024.  A bare number counts bare_unit bytes. */
extern const char *read_size(const char *text, int64 bare_unit, int64 *bytes);

#endif
