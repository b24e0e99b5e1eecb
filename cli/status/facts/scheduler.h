/*
 * scheduler.h
 *	  What is read from the views of pg_upkeep's scheduler.
 */
#ifndef UPKEEP_STATUS_FACTS_SCHEDULER_H
#define UPKEEP_STATUS_FACTS_SCHEDULER_H

#include "engine_facts.h"

#define SCHEDULER_SETTING UPKEEP_NAME ".scheduler"

/* A table that is due, or whose job is running again after a failure. */
typedef struct QueuedTable
{
	const char *database;
	Oid relation;
	const char *name; /* printable, with its database and schema */
	const char *state;
	int64 times_given_way;
	int64 failures;
	const char *error; /* printable, or NULL */
} QueuedTable;

typedef struct Scheduler
{
	const char *state;	/* NULL if the views were not read, and then the rest is void */
	const char *reason; /* printable, or NULL */
	const char *remedy; /* the statement that would let us read the views, or NULL */
	int64 tables_due;
	int64 running_jobs;
	int64 due_pages;
	double longest_wait;

	/* Of its slowest job.  The reason is NULL if no job is paced, or the view was not read. */
	const char *pace_reason;
	double pace; /* the share of the time in which it works */

	/* Of the jobs in the history that ended within the last hour. */
	int64 jobs_done;
	int64 jobs_failed;
	int64 pages_scanned;
	int64 rows_removed;
	int64 wal_bytes;

	QueuedTable *queue;
	int queue_count;
} Scheduler;

#endif
