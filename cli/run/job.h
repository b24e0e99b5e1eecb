/*
 * job.h
 *	  A job is one connection, and the statement that it is running.
 */
#ifndef UPKEEP_RUN_JOB_H
#define UPKEEP_RUN_JOB_H

#include "run/task.h"

typedef enum CancelReason
{
	CANCEL_NONE,
	CANCEL_TO_GO_ROUND, /* it waits for a lock, and other work need not */
	CANCEL_TO_GIVE_WAY, /* another session waits for its table */
	CANCEL_TO_STOP
} CancelReason;

typedef struct CostDelay
{
	double milliseconds;
	int limit;
} CostDelay;

typedef struct Job
{
	PGconn *connection; /* or NULL */
	Oid database;
	int pid;			 /* of the backend, or 0 behind a transaction pooler */
	int64 engine_tables; /* that the backend had vacuumed when we connected, or UNKNOWN */
	CostDelay own_delay; /* the session's, before --max-wal-rate changed it; or zeroes */

	Batch batch; /* empty while the job is idle */
	int workers;
	int wal_share; /* its part of --max-wal-rate, in kilobytes a second */
	double started_at;
	CancelReason cancel_reason;
	double canceled_at;
	PGresult *reply; /* what has arrived so far */
} Job;

typedef struct JobList
{
	Job *items;
	int count;
} JobList;

#define for_each_job(job, jobs)                                                                    \
	for (Job *job = (jobs).items; job < (jobs).items + (jobs).count; job++)
#define for_each_busy_job(job, jobs) for_each_job(job, jobs) if (job->batch.count > 0)

/* Sends the statement for the job's batch.  If that fails, the error is there to be read. */
extern bool send_batch(Job *job, const Server *server, int workers);

/* Returns once the server has signalled the backend, so it cannot hit a later statement. */
extern void cancel_job(Job *job, CancelReason reason);

/* Makes the job idle.  Its tasks must have got their new states. */
extern void clear_job(Job *job);
extern void disconnect_job(Job *job);

#endif
