/*
 * config_check.h
 *	  Finds out whether the scheduler's settings are what the administrator wrote.
 */
#ifndef UPKEEP_SCHEDULER_CONFIG_CHECK_H
#define UPKEEP_SCHEDULER_CONFIG_CHECK_H

/* Says what is wrong with them, or returns NULL. */
extern char *config_check(void);

#endif
