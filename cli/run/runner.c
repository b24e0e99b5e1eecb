/*
 * runner.c
 *	  Starts statements as the budget allows, waits for them, and cancels them.
 *
 * run_tasks returns only when the server has finished or given up every
 * statement, so nothing goes on behind the user's back.  The one exception is a
 * server that does not answer when the time limit has come, and then we say so.
 */
#include "postgres_fe.h"

#include <poll.h>

#include "common/logging.h"

#include "base/display.h"
#include "base/fail.h"
#include "base/interrupt.h"
#include "base/scratch.h"
#include "base/units.h"
#include "run/dispatch.h"
#include "run/engine_use.h"
#include "run/job.h"
#include "run/limits.h"
#include "run/monitor.h"
#include "run/outcome.h"
#include "run/progress.h"
#include "run/runner.h"
#include "run/stopping.h"

#define TICK_MILLISECONDS 50

/* A backend ignores a cancel request that overtakes its statement. */
#define CANCEL_AGAIN_SECONDS 1.0

/* Waking for each message of a batch would cost the server and us more than it costs to wait. */
#define GATHER_MICROSECONDS 1000

#define RESERVE_BYTES (256 * 1024)

struct Runner
{
	Server *server;
	const SessionPlan *sessions;
	RunOptions options;
	JobList jobs;
	Outcome *outcomes; /* one for each job */
	EngineUse engine_use;
	Dispatcher *dispatcher;
	Monitor *monitor;

	/* These are for the current list of tasks. */
	Queue queue;
	Progress progress;
};

/* For cancel_at_exit. */
static Runner *the_runner;
static void *reserve;

/*
 * Lack of memory can end the program anywhere, and the server would go on with our
 * statements.  So we cancel them at exit, with memory that was set aside for this.
 */
static void
cancel_at_exit(void)
{
	pg_free(reserve);
	for_each_busy_job(job, the_runner->jobs)
	{
		PGcancelConn *request = PQcancelCreate(job->connection);

		PQcancelBlocking(request);
		PQcancelFinish(request);
	}
}

Runner *
create_runner(Server *server, SessionPlan *sessions, RunOptions options)
{
	Runner *runner = scratch_zeroed(sizeof(Runner));
	JobList jobs = {scratch_zeroed(options.budget.jobs * sizeof(Job)), options.budget.jobs};

	Assert(the_runner == NULL && jobs.count > 0 && jobs.count <= MAX_JOBS);
	Assert(options.budget.workers >= 0);
	*runner = (Runner){.server = server,
					   .sessions = sessions,
					   .options = options,
					   .jobs = jobs,
					   .outcomes = scratch_zeroed(jobs.count * sizeof(Outcome))};
	runner->monitor =
		create_monitor(server, &runner->options, sessions->is_pooled, jobs, &runner->queue);

	/* A watch function may need privileges that the role has only in the first database. */
	runner->dispatcher = create_dispatcher(server, sessions, &runner->engine_use, jobs,
										   &runner->queue, options.watch == NULL);
	if (!options.keeps_worker_setting)
		add_session_setting(sessions, "max_parallel_maintenance_workers",
							format("%d", options.budget.workers));

	catch_interrupts();
	the_runner = runner;
	reserve = pg_malloc(RESERVE_BYTES);
	if (atexit(cancel_at_exit) != 0)
		out_of_memory();
	return runner;
}

void
close_runner(Runner *runner)
{
	for_each_job(job, runner->jobs)
	{
		disconnect_job(job);
	}
}

void
report_engine_use(const Runner *runner)
{
	if (runner->sessions->uses_engine)
		say(describe_engine_use(&runner->engine_use));
}

static Outcome *
outcome_of(const Runner *runner, const Job *job)
{
	return &runner->outcomes[job - runner->jobs.items];
}

static void
read_results(Runner *runner, Job *job)
{
	TaskState state;

	if (!collect_reply(job->connection, &job->reply))
		return;
	renew_wrap_up();
	if (has_succeeded(job->reply))
		look_for_engine(&runner->engine_use, runner->server, job->connection, job->engine_tables);
	else
		miss_engine_count(&runner->engine_use);

	state = judge_outcome(outcome_of(runner, job));
	if (state == TASK_DONE)
		report_done(&runner->progress, job);
	conclude_batch(job, state, &runner->queue);
	clear_job(job);
	if (PQstatus(job->connection) != CONNECTION_OK)
		disconnect_job(job);
}

static void
start_batch(Runner *runner, Job *job, Task *first, int workers)
{
	bool sent;

	take_batch(&runner->queue, first, job_limit(runner->dispatcher), &job->batch);
	begin_outcome(outcome_of(runner, job), job, runner->server, &runner->options);
	sent = send_batch(job, runner->server, workers);
	begin_monitoring(runner->monitor, job);
	if (!sent)
		read_results(runner, job);
}

/* Returns false if the task must wait for another to give its share of the WAL rate back. */
static bool
connect_and_start(Runner *runner, Task *task, int workers, int running)
{
	int rate = runner->options.wal_rate;
	int share = 0;
	Job *job;

	if (rate > 0 && (share = choose_wal_share(rate, runner->jobs, job_limit(runner->dispatcher),
											  &runner->queue, task)) == 0)
		return false;
	job = connect_job(runner->dispatcher, task->database, running);
	if (job == NULL || (rate > 0 && !limit_job(runner->dispatcher, job, task, share, running)))
		return true;

	/* Stock's workers sleep at the same time, which would multiply the share. */
	start_batch(runner, job, task, rate > 0 && needs_cost_delay(job, task) ? 0 : workers);
	return true;
}

/* Tries to start the next task.  Returns whether it is worth calling again. */
static bool
start_job(Runner *runner)
{
	Budget budget = {job_limit(runner->dispatcher), runner->options.budget.workers};
	Task *task = next_task(&runner->queue);
	int free_processes = budget_processes(budget);
	int running = 0;
	int64 running_cost = 0;
	bool batch_is_running = false;
	int workers;

	for_each_busy_job(busy, runner->jobs)
	{
		running++;
		free_processes -= 1 + busy->workers;
		running_cost +=
			Max(busy->batch.cost - view_of_job(runner->monitor, busy)->scanned_pages, 0);
		batch_is_running |= busy->batch.count > 1;
	}
	if (task == NULL || running >= budget.jobs || free_processes <= 0)
		return false;

	/* A statement cannot get more workers later, so we wait for a batch, which will soon end. */
	workers = choose_workers(&runner->queue, task, budget, running, running_cost);
	if (workers >= free_processes && batch_is_running)
		return false;
	return connect_and_start(runner, task, Min(workers, free_processes - 1), running);
}

/* Returns false if nothing was running. */
static bool
wait_for_jobs(Runner *runner)
{
	struct pollfd sockets[MAX_JOBS];
	Job *owners[MAX_JOBS];
	double now = clock_seconds();
	double timeout = TICK_MILLISECONDS;
	int count = 0;

	for_each_busy_job(job, runner->jobs)
	{
		if (!should_stop())
			timeout =
				Min(timeout, Max(view_of_job(runner->monitor, job)->next_look - now, 0) * 1000 + 1);
		sockets[count] = (struct pollfd){.fd = PQsocket(job->connection), .events = POLLIN};
		owners[count++] = job;
	}
	if (count > 0)
	{
		/* If poll saw nothing, we read from all jobs, since it misses what TLS has buffered. */
		bool is_quiet = poll(sockets, count, (int) timeout) <= 0;
		bool has_any_ended = false;
		bool has_batch = false;

		for (int i = 0; i < count; i++)
		{
			if (is_quiet || sockets[i].revents != 0)
				read_results(runner, owners[i]);
			has_any_ended |= owners[i]->batch.count == 0;
			has_batch |= owners[i]->batch.count > 1;
		}
		if (!is_quiet && !has_any_ended && has_batch)
			pg_usleep(GATHER_MICROSECONDS);
	}
	return count > 0;
}

/* Closing the connection at least removes a statement that is still queued in a pooler. */
static void
abandon_job(Runner *runner, Job *job)
{
	clear_display();
	pg_log_warning("the server has not confirmed the cancel of %s, which may still be running",
				   describe_batch(&job->batch));
	for (int i = 0; i < job->batch.count; i++)
		job->batch.tasks[i]->state = TASK_CANCELED;
	miss_engine_count(&runner->engine_use);
	clear_job(job);
	disconnect_job(job);
}

static void
stop_jobs(Runner *runner)
{
	for_each_busy_job(job, runner->jobs)
	{
		if (job->cancel_reason == CANCEL_TO_STOP && should_abandon())
			abandon_job(runner, job);
		else if (job->cancel_reason != CANCEL_TO_STOP ||
				 clock_seconds() >= job->canceled_at + CANCEL_AGAIN_SECONDS)
			cancel_job(job, CANCEL_TO_STOP);
	}
}

/* The command reports the tables that are left, but nobody else reports a database's task. */
static void
warn_of_stale_ages(const Runner *runner)
{
	const TaskList *tasks = &runner->queue.tasks;
	int count = 0;

	for (const Task *task = tasks->items; task < tasks->items + tasks->count; task++)
		count += task->table == NULL && (is_unstarted(task) || task->state == TASK_CANCELED);
	if (count > 0 && !is_interrupted())
		pg_log_warning("the time limit came before the age of %s could be updated",
					   format_counted(count, "database"));
}

void
run_tasks(Runner *runner, TaskList tasks)
{
	runner->queue = make_queue(tasks, runner->server);
	runner->progress = begin_progress(runner->server, runner->monitor, runner->jobs, &runner->queue,
									  runner->options.quiet);
	for_each_job(job, runner->jobs)
	{
		job->batch.tasks = scratch_zeroed(runner->queue.batch_limit * sizeof(Task *));
	}

	begin_stoppable_work();
	set_jobs_running(runner->server, true);
	do
	{
		size_t mark;

		review_job_limit(runner->dispatcher);
		while (!should_stop() && start_job(runner))
			continue;
		tidy_connections(runner->dispatcher);

		mark = scratch_mark();
		if (should_stop())
			stop_jobs(runner);
		else
			look_at_jobs(runner->monitor);
		show_progress(&runner->progress);
		scratch_release(mark);
	} while (wait_for_jobs(runner));
	set_jobs_running(runner->server, false);
	end_stoppable_work();
	clear_display();
	warn_of_stale_ages(runner);
}
