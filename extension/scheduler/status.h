/*
 * status.h
 *	  Tells the log and SQL whether the scheduler is at work, and if not, why.
 */
#ifndef UPKEEP_SCHEDULER_STATUS_H
#define UPKEEP_SCHEDULER_STATUS_H

#include "scheduler/state.h"

#define REASON_SIZE 1024

typedef struct Status
{
	bool has_launcher;
	bool enabled;
	char reason[REASON_SIZE]; /* empty unless something keeps the scheduler from working */
} Status;

extern const SharedPart status_part;

/* The caller holds the lock. */
extern Status status_get(void);

/* For the launcher.  The reason is NULL unless something keeps the scheduler from working. */
extern void status_publish(const char *reason);
extern void status_withdraw(void);
extern void status_log_bad_settings(const char *problem);

#endif
