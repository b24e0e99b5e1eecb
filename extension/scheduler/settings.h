/*
 * settings.h
 *	  The settings of the scheduler.
 */
#ifndef UPKEEP_SCHEDULER_SETTINGS_H
#define UPKEEP_SCHEDULER_SETTINGS_H

#include "storage/block.h"

#define MAX_REGULAR_JOBS 8

#define SCHEDULER_INCLUDE "pg_upkeep.scheduler_include"
#define SCHEDULER_EXCLUDE "pg_upkeep.scheduler_exclude"
#define SCHEDULER_QUIET_HOURS "pg_upkeep.scheduler_quiet_hours"
#define SCHEDULER_PAUSE_HOURS "pg_upkeep.scheduler_pause_hours"

extern bool scheduler_enabled;
extern int scheduler_naptime;		 /* milliseconds */
extern int scheduler_min_table_size; /* blocks */
extern int scheduler_max_workers;
extern bool scheduler_truncate;

/* These lists may be invalid, because the configuration file is allowed a bad one. */
extern char *scheduler_include;
extern char *scheduler_exclude;
extern char *scheduler_quiet_hours;
extern char *scheduler_pause_hours;

extern void scheduler_define_settings(void);

/* The scheduler never takes an empty table, even if the setting is zero. */
static inline BlockNumber
scheduler_min_table_pages(void)
{
	return Max(scheduler_min_table_size, 1);
}

/* Says what is wrong with the first invalid list, or returns NULL. */
extern char *settings_check_lists(void);

#endif
