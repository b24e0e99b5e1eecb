/*
 * runner.h
 *	  Runs tasks over several connections.
 *
 * runner.c starts and stops statements, jobs.c finds the connections for them,
 * outcome.c judges how they ended,
 * monitor.c watches them through the cluster's connection, and progress.c
 * tells the user.  queue.c makes the decisions.
 */
#ifndef UPKEEP_RUNNER_H
#define UPKEEP_RUNNER_H

#include "common/engine_use.h"
#include "common/queue.h"
#include "common/session.h"

#define MAX_JOBS 256
#define MAX_WORKERS 1024 /* the server's limit for PARALLEL */

typedef enum CancelReason
{
	CANCEL_NONE,
	CANCEL_TO_GO_ROUND, /* it waits for a lock, and other work need not */
	CANCEL_TO_GIVE_WAY, /* another session waits for its table */
	CANCEL_TO_STOP
} CancelReason;

/* One connection, and the statement that it runs if its batch is not empty. */
typedef struct Job
{
	struct Runner *runner;
	PGconn *connection;
	Oid database;
	int pid;
	int64 engine_tables; /* that its backend had vacuumed when we connected, or UNKNOWN */

	Batch batch;
	int workers;
	double started_at;
	CancelReason cancel_reason;
	double canceled_at;

	/* How the statement is going. */
	PGresult *reply;	  /* what has arrived so far */
	PGresult *failure;	  /* once it has ended */
	TaskState skipped_as; /* TASK_DONE unless a warning said that a table was skipped */
	double next_look;
	int64 scanned_pages;
	char activity[200];
	int reported_blocker;
	int reported_waiter;
	double next_report;
} Job;

/* What to do when a statement keeps DDL waiting, behind which queries pile up. */
typedef enum WaiterPolicy
{
	WAITERS_IGNORE,
	WAITERS_REPORT,
	WAITERS_GIVE_WAY
} WaiterPolicy;

typedef struct RunOptions
{
	Budget budget;
	double deadline; /* by clock_seconds, or 0 */
	bool quiet;
	bool hide_plain_warnings;
	bool cancel_autovacuum;
	bool keeps_worker_setting; /* each database's max_parallel_maintenance_workers stands */
	WaiterPolicy waiters;

	/* Called now and then while statements run.  Its scratch memory does not last. */
	void (*watch)(void *argument);
	void *watch_argument;
} RunOptions;

typedef struct Runner
{
	Server *server;
	SessionPlan *sessions;
	RunOptions options;
	Job *jobs;
	EngineUse engine_use;

	/* The limit is lowered if the server has no more connections, and raised after a pause. */
	int job_limit;
	double limit_pause;
	double limit_ends_at;
	bool warned_of_limit;
	bool warned_of_blindness;

	/* Of the current list of tasks. */
	Queue queue;
	int64 total_cost;
	double started_at;
	double drawn_at;
	double abandon_at;	/* when to stop waiting for cancels after the time limit, or 0 */
	double advanced_at; /* when they started, or a statement last ended in time */
} Runner;

/* From here on, SIGINT and SIGTERM cancel the work.  A second one ends the program. */
extern Runner *create_runner(Server *server, SessionPlan *sessions, RunOptions options);
extern void run_tasks(Runner *runner, TaskList tasks);
extern void close_runner(Runner *runner);
extern void report_engine_use(const Runner *runner);
extern bool is_interrupted(void);
extern bool should_stop(const Runner *runner);

/* For the runner's own files. */
#define for_each_busy_job(job, runner)                                                             \
	for (Job *job = (runner)->jobs; job < (runner)->jobs + (runner)->options.budget.jobs; job++)   \
		if (job->batch.count > 0)

extern Job *connect_job(Runner *runner, const Database *database, int running);
extern void disconnect_job(Job *job);
extern void tidy_connections(Runner *runner);
extern void cancel_job(Job *job, CancelReason reason);
extern void receive_notice(void *job, const PGresult *notice);
extern void finish_job(Job *job);
extern void plan_next_look(Job *job, double now);
extern void look_at_jobs(Runner *runner);
extern const char *describe_batch(const Batch *batch);
extern void show_progress(Runner *runner);
extern void report_done(const Job *job);

#endif
