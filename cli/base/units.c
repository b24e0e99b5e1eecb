/*
 * units.c
 *	  Numbers as people read them, and the clock.
 */
#include "postgres_fe.h"

#include <math.h>
#include <time.h>

#include "base/scratch.h"
#include "base/units.h"

const char *
format_count(int64 count)
{
	if (count > -1000 && count < 1000)
		return format("%d", (int) count);
	return format("%s,%03d", format_count(count / 1000), abs((int) (count % 1000)));
}

/* "1 table", "2,000 tables" */
const char *
format_counted(int64 count, const char *noun)
{
	return format("%s %s%s", format_count(count), noun, count == 1 ? "" : "s");
}

const char *
format_bytes(double bytes)
{
	static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
	int unit = 0;

	if (bytes < 0)
		return "unknown";
	for (; bytes >= 1000 && unit < lengthof(units) - 1; unit++)
		bytes /= 1024;
	return format("%.*f %s", bytes < 10 && unit > 1 ? 1 : 0, bytes, units[unit]);
}

const char *
format_duration(double seconds)
{
	const double day = 24 * 3600;

	if (seconds < 0)
		return "unknown";
	if (seconds < 10)
		return format("%.1f s", seconds);
	if (seconds < 120)
		return format("%.0f s", seconds);
	if (seconds < 2 * 3600)
		return format("%.0f min", seconds / 60);
	if (seconds < 2 * day)
		return format("%.1f h", seconds / 3600);
	if (seconds < 730 * day)
		return format("%.0f days", seconds / day);
	return "years";
}

/* Rounds down, so that 100% means all. */
const char *
format_percent(double part, double whole)
{
	if (part < 0 || whole < 0)
		return "?";
	return format("%.0f%%", whole > 0 ? floor(100 * part / whole) : 0);
}

double
clock_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

void
pause_until(double moment)
{
	pg_usleep(Min(moment - clock_seconds(), 60) * 1000000 + 1);
}
