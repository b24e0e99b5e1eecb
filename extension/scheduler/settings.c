/*
 * settings.c
 *	  The settings of the scheduler.
 */
#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"

#include "scheduler/hours.h"
#include "scheduler/patterns.h"
#include "scheduler/scheduler.h"
#include "scheduler/settings.h"

#define DEFAULT_NAPTIME 15000
#define MIN_NAPTIME 10
#define DEFAULT_MIN_TABLE_SIZE (1024 * 1024 * 1024 / BLCKSZ)
#define DEFAULT_MAX_WORKERS 2

bool scheduler_enabled = false;
int scheduler_naptime = DEFAULT_NAPTIME;
int scheduler_min_table_size = DEFAULT_MIN_TABLE_SIZE;
int scheduler_max_workers = DEFAULT_MAX_WORKERS;
bool scheduler_truncate = false;
char *scheduler_include;
char *scheduler_exclude;
char *scheduler_quiet_hours;

static bool
check_patterns(char **value, void **extra, GucSource source)
{
	if (patterns_are_valid(*value))
		return true;
	GUC_check_errdetail("Expected a comma-separated list of [[database.]schema.]table.");
	return false;
}

static bool
check_hours(char **value, void **extra, GucSource source)
{
	if (hours_are_valid(*value))
		return true;
	GUC_check_errdetail("Expected a comma-separated list of ranges such as \"22:00-06:00\".");
	return false;
}

void
scheduler_define_settings(void)
{
	DefineCustomBoolVariable("pg_upkeep.scheduler", "Vacuums large tables in the background.",
							 "This needs pg_upkeep in shared_preload_libraries.",
							 &scheduler_enabled, false, PGC_SIGHUP, 0, NULL, NULL, NULL);

	DefineCustomIntVariable("pg_upkeep.scheduler_naptime",
							"Sets the time between the scheduler's looks at each database.", NULL,
							&scheduler_naptime, DEFAULT_NAPTIME, MIN_NAPTIME, INT_MAX, PGC_SIGHUP,
							GUC_UNIT_MS, NULL, NULL, NULL);

	DefineCustomIntVariable("pg_upkeep.scheduler_min_table_size",
							"Sets the size of the smallest table that the scheduler takes.", NULL,
							&scheduler_min_table_size, DEFAULT_MIN_TABLE_SIZE, 0, INT_MAX,
							PGC_SIGHUP, GUC_UNIT_BLOCKS, NULL, NULL, NULL);

	DefineCustomIntVariable(
		"pg_upkeep.scheduler_max_workers", "Sets how many tables the scheduler works on at a time.",
		"A much smaller table may be added while those take long.", &scheduler_max_workers,
		DEFAULT_MAX_WORKERS, 1, MAX_REGULAR_JOBS, PGC_SIGHUP, 0, NULL, NULL, NULL);

	DefineCustomBoolVariable("pg_upkeep.scheduler_truncate",
							 "Lets the scheduler truncate tables where vacuum_truncate allows it.",
							 NULL, &scheduler_truncate, false, PGC_SIGHUP, 0, NULL, NULL, NULL);

	DefineCustomStringVariable("pg_upkeep.scheduler_include",
							   "Lists the only tables that the scheduler takes.",
							   "An empty list stands for all tables.", &scheduler_include, "",
							   PGC_SIGHUP, 0, check_patterns, NULL, NULL);

	DefineCustomStringVariable("pg_upkeep.scheduler_exclude",
							   "Lists tables that the scheduler leaves alone.", NULL,
							   &scheduler_exclude, "", PGC_SIGHUP, 0, check_patterns, NULL, NULL);

	DefineCustomStringVariable("pg_upkeep.scheduler_quiet_hours",
							   "Sets the times of day at which the scheduler has no cost delay.",
							   NULL, &scheduler_quiet_hours, "", PGC_SIGHUP, 0, check_hours, NULL,
							   NULL);
}
