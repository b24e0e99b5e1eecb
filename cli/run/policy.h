/*
 * policy.h
 *	  What a command asks of the runner.  It does not change during a run.
 */
#ifndef UPKEEP_RUN_POLICY_H
#define UPKEEP_RUN_POLICY_H

#include "run/queue.h"

#define MAX_JOBS 256
#define MAX_WORKERS 1024 /* the server's limit for PARALLEL */

/* What to do when a job keeps a DDL statement waiting, so that queries pile up behind that. */
typedef enum WaiterPolicy
{
	WAITERS_IGNORE,
	WAITERS_REPORT,
	WAITERS_GIVE_WAY
} WaiterPolicy;

typedef struct RunOptions
{
	Budget budget;
	int wal_rate; /* for all jobs, in kilobytes a second; or 0 */
	bool quiet;
	bool hide_reports; /* the statements are VERBOSE only for the sake of their figures */
	bool hide_plain_warnings;
	bool cancel_autovacuum;
	bool keeps_worker_setting; /* each database's max_parallel_maintenance_workers stands */
	WaiterPolicy waiters;

	/* Is called at each of the monitor's looks.  Its scratch memory is released afterwards. */
	void (*watch)(void *argument);
	void *watch_argument;
} RunOptions;

#endif
