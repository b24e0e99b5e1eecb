/*
 * runner.h
 *	  Runs tasks over several connections.
 *
 * Each file of this folder calls only those that are listed after it:
 *
 *	runner.c		starts statements, waits for them, and stops them
 *	progress.c		tells the user how the run is going
 *	monitor.c		watches the statements, and acts on lock waits
 *	pins.c			waits for a pinned page
 *	outcome.c		judges how a statement ended
 *	report.c		reads the figures of VERBOSE
 *	dispatch.c		finds each statement a connection
 *	limits.c		--max-wal-rate and --max-slowdown
 *	job.c			one connection and its statement
 *	session.c		the settings of those connections, and loading the engine
 *	engine_use.c	whether the engine really ran
 *	stopping.c		when the work must stop
 *	queue.c			what runs next, and with how many workers
 *	task.c			one piece of work, and its statement
 */
#ifndef UPKEEP_RUN_RUNNER_H
#define UPKEEP_RUN_RUNNER_H

#include "run/policy.h"
#include "run/session.h"

typedef struct Runner Runner;

/* A program has only one runner.  From here on, SIGINT and SIGTERM cancel its work. */
extern Runner *create_runner(Server *server, SessionPlan *sessions, RunOptions options);

/* Runs the tasks that are waiting, and leaves in each the state that it reached. */
extern void run_tasks(Runner *runner, TaskList tasks);

/* Closes the jobs' connections.  Later tasks get new ones, with the settings of that time. */
extern void close_runner(Runner *runner);
extern void report_engine_use(const Runner *runner);

#endif
