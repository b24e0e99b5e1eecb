/*
 * settings.h
 *	  The settings of the scheduler.
 */
#ifndef UPKEEP_SCHEDULER_SETTINGS_H
#define UPKEEP_SCHEDULER_SETTINGS_H

#include "storage/block.h"

#define MAX_REGULAR_JOBS 8

#define MAX_SLOWDOWN_SETTING "pg_upkeep.max_slowdown"
#define SCHEDULER_INCLUDE "pg_upkeep.scheduler_include"
#define SCHEDULER_EXCLUDE "pg_upkeep.scheduler_exclude"
#define SCHEDULER_QUIET_HOURS "pg_upkeep.scheduler_quiet_hours"
#define SCHEDULER_PAUSE_HOURS "pg_upkeep.scheduler_pause_hours"

typedef enum SchedulerMode
{
	SCHEDULER_OFF,
	SCHEDULER_ON, /* the large tables that the engine takes */
	SCHEDULER_ALL /* all of autovacuum's work */
} SchedulerMode;

extern int scheduler_mode;	  /* a SchedulerMode */
extern int scheduler_naptime; /* milliseconds */
extern int scheduler_max_workers;

/* These lists may be invalid, because the configuration file is allowed a bad one. */
extern char *scheduler_include;
extern char *scheduler_exclude;
extern char *scheduler_quiet_hours;
extern char *scheduler_pause_hours;

extern void scheduler_define_settings(void);

static inline bool
scheduler_is_enabled(void)
{
	return scheduler_mode != SCHEDULER_OFF;
}

static inline bool
scheduler_takes_all(void)
{
	return scheduler_mode == SCHEDULER_ALL;
}

/* Whether the setting, ours or the server's, has been given a value anywhere. */
extern bool settings_is_chosen(const char *name);

/* These three have other defaults with "all". */
extern BlockNumber scheduler_min_table_pages(void);
extern bool scheduler_may_truncate(void);
extern int scheduler_max_slowdown(void);

/* With "all", the time between the launcher's glances at the counters of busy tables. */
extern int scheduler_glance_milliseconds(void);

/* Says what is wrong with the first invalid list, or returns NULL. */
extern char *settings_check_lists(void);

#endif
