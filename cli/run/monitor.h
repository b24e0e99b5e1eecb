/*
 * monitor.h
 *	  Watches running statements through the cluster's connection, and acts on lock
 *	  waits.
 */
#ifndef UPKEEP_RUN_MONITOR_H
#define UPKEEP_RUN_MONITOR_H

#include "run/job.h"
#include "run/policy.h"

/* What the latest look has shown of one job. */
typedef struct JobView
{
	double next_look;
	int64 scanned_pages;
	char activity[200]; /* printable */
} JobView;

typedef struct Monitor Monitor;

extern Monitor *create_monitor(Server *server, const RunOptions *options, bool is_pooled,
							   JobList jobs, const Queue *queue);

/* Call this for each statement, once it has been sent. */
extern void begin_monitoring(Monitor *monitor, const Job *job);

/* Looks at all jobs if a look at any is due.  This may cancel them, or an autovacuum. */
extern void look_at_jobs(Monitor *monitor);
extern const JobView *view_of_job(const Monitor *monitor, const Job *job);

#endif
