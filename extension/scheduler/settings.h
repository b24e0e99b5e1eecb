/*
 * settings.h
 *	  The settings of the scheduler.
 */
#ifndef UPKEEP_SCHEDULER_SETTINGS_H
#define UPKEEP_SCHEDULER_SETTINGS_H

#define MAX_REGULAR_JOBS 8

#define SCHEDULER_INCLUDE "pg_upkeep.scheduler_include"
#define SCHEDULER_EXCLUDE "pg_upkeep.scheduler_exclude"
#define SCHEDULER_QUIET_HOURS "pg_upkeep.scheduler_quiet_hours"

extern bool scheduler_enabled;
extern int scheduler_naptime;		 /* milliseconds */
extern int scheduler_min_table_size; /* blocks */
extern int scheduler_max_workers;
extern bool scheduler_truncate;

/* These may be invalid. */
extern char *scheduler_include;
extern char *scheduler_exclude;
extern char *scheduler_quiet_hours;

/* Says what is wrong with the first invalid list, or returns NULL. */
extern char *settings_check_lists(void);

#endif
