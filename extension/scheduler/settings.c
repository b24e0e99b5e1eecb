/*
 * settings.c
 *	  The settings of the scheduler.
 */
#include "postgres.h"

#include <limits.h>

#include "tcop/pquery.h"
#include "utils/guc.h"
#include "utils/guc_tables.h"

#include "../settings.h"
#include "scheduler/hours.h"
#include "scheduler/patterns.h"
#include "scheduler/settings.h"

#define DEFAULT_NAPTIME 15000
#define MIN_NAPTIME 10
#define DEFAULT_MIN_TABLE_SIZE (1024 * 1024 * 1024 / BLCKSZ)
#define DEFAULT_MAX_WORKERS 2
#define DEFAULT_MAX_SLOWDOWN 10

#define GLANCES_PER_NAPTIME 15
#define MAX_GLANCE_MILLISECONDS 1000

#define MIN_TABLE_SIZE_SETTING "pg_upkeep.scheduler_min_table_size"
#define TRUNCATE_SETTING "pg_upkeep.scheduler_truncate"
#define PATTERNS_FORMAT "a comma-separated list of [[database.]schema.]table"

int scheduler_mode = SCHEDULER_OFF;
int scheduler_naptime = DEFAULT_NAPTIME;
int scheduler_max_workers = DEFAULT_MAX_WORKERS;
char *scheduler_include;
char *scheduler_exclude;
char *scheduler_quiet_hours;
char *scheduler_pause_hours;

static int scheduler_min_table_size = DEFAULT_MIN_TABLE_SIZE;
static bool scheduler_truncate = false;

/* The hidden entries are the other ways in which the server lets a Boolean be written. */
static const struct config_enum_entry modes[] = {
	{"off", SCHEDULER_OFF, false},	{"on", SCHEDULER_ON, false},   {"all", SCHEDULER_ALL, false},
	{"true", SCHEDULER_ON, true},	{"tru", SCHEDULER_ON, true},   {"tr", SCHEDULER_ON, true},
	{"t", SCHEDULER_ON, true},		{"yes", SCHEDULER_ON, true},   {"ye", SCHEDULER_ON, true},
	{"y", SCHEDULER_ON, true},		{"1", SCHEDULER_ON, true},	   {"of", SCHEDULER_OFF, true},
	{"false", SCHEDULER_OFF, true}, {"fals", SCHEDULER_OFF, true}, {"fal", SCHEDULER_OFF, true},
	{"fa", SCHEDULER_OFF, true},	{"f", SCHEDULER_OFF, true},	   {"no", SCHEDULER_OFF, true},
	{"n", SCHEDULER_OFF, true},		{"0", SCHEDULER_OFF, true},	   {NULL, 0, false},
};

/*
 * A statement such as ALTER SYSTEM is refused a bad list.  But we accept one from the
 * file or the command line, and the launcher then idles.  If we refused it, the server
 * would go on with the previous list or the empty one, and the scheduler might vacuum
 * a table that was to be excluded.  An active portal tells us that the value comes
 * from a statement.
 */
static bool
admit_bad_list(const char *format)
{
	GUC_check_errdetail("Expected %s.", format);
	return ActivePortal == NULL;
}

static bool
check_patterns(char **value, void **extra, GucSource source)
{
	return patterns_are_valid(*value) || admit_bad_list(PATTERNS_FORMAT);
}

static bool
check_hours(char **value, void **extra, GucSource source)
{
	const char *expected = hours_expected(*value);

	return expected == NULL || admit_bad_list(expected);
}

static char *
describe_bad_list(const char *name, const char *value, const char *format)
{
	return psprintf("invalid value for parameter \"%s\" (expected %s): \"%s\"", name, format,
					value);
}

char *
settings_check_lists(void)
{
	const char *expected;

	if (!patterns_are_valid(scheduler_include))
		return describe_bad_list(SCHEDULER_INCLUDE, scheduler_include, PATTERNS_FORMAT);
	if (!patterns_are_valid(scheduler_exclude))
		return describe_bad_list(SCHEDULER_EXCLUDE, scheduler_exclude, PATTERNS_FORMAT);
	if ((expected = hours_expected(scheduler_quiet_hours)) != NULL)
		return describe_bad_list(SCHEDULER_QUIET_HOURS, scheduler_quiet_hours, expected);
	if ((expected = hours_expected(scheduler_pause_hours)) != NULL)
		return describe_bad_list(SCHEDULER_PAUSE_HOURS, scheduler_pause_hours, expected);
	return NULL;
}

bool
settings_is_chosen(const char *name)
{
	return get_config_handle(name)->source > PGC_S_DYNAMIC_DEFAULT;
}

/* Only "all" takes empty tables, which have nothing to clean but still grow old. */
BlockNumber
scheduler_min_table_pages(void)
{
	if (!scheduler_takes_all())
		return Max(scheduler_min_table_size, 1);
	return settings_is_chosen(MIN_TABLE_SIZE_SETTING) ? scheduler_min_table_size : 0;
}

bool
scheduler_may_truncate(void)
{
	return scheduler_truncate || (scheduler_takes_all() && !settings_is_chosen(TRUNCATE_SETTING));
}

int
scheduler_max_slowdown(void)
{
	if (scheduler_takes_all() && !settings_is_chosen(MAX_SLOWDOWN_SETTING))
		return DEFAULT_MAX_SLOWDOWN;
	return upkeep_max_slowdown;
}

int
scheduler_glance_milliseconds(void)
{
	return Max(Min(scheduler_naptime / GLANCES_PER_NAPTIME, MAX_GLANCE_MILLISECONDS), MIN_NAPTIME);
}

void
scheduler_define_settings(void)
{
	DefineCustomEnumVariable(
		"pg_upkeep.scheduler",
		"Vacuums large tables in the background, or does all of autovacuum's work.",
		"This needs pg_upkeep in shared_preload_libraries.", &scheduler_mode, SCHEDULER_OFF, modes,
		PGC_SIGHUP, 0, NULL, NULL, NULL);

	DefineCustomIntVariable("pg_upkeep.scheduler_naptime",
							"Sets the time between the scheduler's looks at each database.", NULL,
							&scheduler_naptime, DEFAULT_NAPTIME, MIN_NAPTIME, INT_MAX, PGC_SIGHUP,
							GUC_UNIT_MS, NULL, NULL, NULL);

	DefineCustomIntVariable(
		MIN_TABLE_SIZE_SETTING, "Sets the size of the smallest table that the scheduler takes.",
		"With \"all\", the default is to take every table.", &scheduler_min_table_size,
		DEFAULT_MIN_TABLE_SIZE, 0, INT_MAX, PGC_SIGHUP, GUC_UNIT_BLOCKS, NULL, NULL, NULL);

	DefineCustomIntVariable(
		"pg_upkeep.scheduler_max_workers", "Sets how many tables the scheduler works on at a time.",
		"A much smaller table may be added while those take long.", &scheduler_max_workers,
		DEFAULT_MAX_WORKERS, 1, MAX_REGULAR_JOBS, PGC_SIGHUP, 0, NULL, NULL, NULL);

	DefineCustomBoolVariable(TRUNCATE_SETTING,
							 "Lets the scheduler truncate tables where vacuum_truncate allows it.",
							 "With \"all\", the default is to let it.", &scheduler_truncate, false,
							 PGC_SIGHUP, 0, NULL, NULL, NULL);

	DefineCustomStringVariable(SCHEDULER_INCLUDE, "Lists the only tables that the scheduler takes.",
							   "An empty list stands for all tables.", &scheduler_include, "",
							   PGC_SIGHUP, GUC_LIST_INPUT, check_patterns, NULL, NULL);

	DefineCustomStringVariable(SCHEDULER_EXCLUDE, "Lists tables that the scheduler leaves alone.",
							   NULL, &scheduler_exclude, "", PGC_SIGHUP, GUC_LIST_INPUT,
							   check_patterns, NULL, NULL);

	DefineCustomStringVariable(
		SCHEDULER_QUIET_HOURS, "Sets the times at which the scheduler has no cost delay.", NULL,
		&scheduler_quiet_hours, "", PGC_SIGHUP, GUC_LIST_INPUT, check_hours, NULL, NULL);

	DefineCustomStringVariable(
		SCHEDULER_PAUSE_HOURS,
		"Sets the times at which the scheduler works only against wraparound.", NULL,
		&scheduler_pause_hours, "", PGC_SIGHUP, GUC_LIST_INPUT, check_hours, NULL, NULL);
}
