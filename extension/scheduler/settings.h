/*
 * settings.h
 *	  The settings of the scheduler.
 */
#ifndef UPKEEP_SCHEDULER_SETTINGS_H
#define UPKEEP_SCHEDULER_SETTINGS_H

#define MAX_REGULAR_JOBS 8

extern bool scheduler_enabled;
extern int scheduler_naptime;		 /* milliseconds */
extern int scheduler_min_table_size; /* blocks */
extern int scheduler_max_workers;
extern bool scheduler_truncate;
extern char *scheduler_include;
extern char *scheduler_exclude;
extern char *scheduler_quiet_hours;

#endif
