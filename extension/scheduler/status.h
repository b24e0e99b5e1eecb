/*
 * status.h
 *	  Tells the log and SQL whether the scheduler is at work, and if not, why.
 */
#ifndef UPKEEP_SCHEDULER_STATUS_H
#define UPKEEP_SCHEDULER_STATUS_H

/* For the launcher.  The reason is NULL unless something keeps the scheduler from working. */
extern void status_publish(const char *reason);
extern void status_log_bad_settings(const char *problem);

#endif
