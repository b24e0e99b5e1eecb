/*
 * progress.h
 *	  Tells the user how a run is going.  Nothing here changes what is done.
 */
#ifndef UPKEEP_RUN_PROGRESS_H
#define UPKEEP_RUN_PROGRESS_H

#include "run/monitor.h"

/* The progress of one list of tasks. */
typedef struct Progress
{
	const Server *server;
	const Monitor *monitor;
	JobList jobs;
	const Queue *queue;
	bool quiet;
	int64 total_cost;
	double started_at;
	double drawn_at;
} Progress;

/* Call this before any task of the queue has started. */
extern Progress begin_progress(const Server *server, const Monitor *monitor, JobList jobs,
							   const Queue *queue, bool quiet);
extern void show_progress(Progress *progress);
extern void report_done(const Progress *progress, const Job *job);

#endif
