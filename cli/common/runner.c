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
#include <signal.h>

#include "common/logging.h"

#include "common/display.h"
#include "common/layout.h"
#include "common/query.h"
#include "common/quote.h"
#include "common/runner.h"
#include "common/scratch.h"
#include "common/units.h"

#define TICK_MILLISECONDS 50

/* A backend ignores a cancel request that overtakes its statement. */
#define CANCEL_AGAIN_SECONDS 1.0

/* How long a cancel may take. */
#define CANCEL_SECONDS 3.0

/* How long each statement may take that sums up the work after the time limit. */
#define WRAP_UP_SECONDS 3.0

#define RESERVE_BYTES (256 * 1024)

static volatile sig_atomic_t interrupted;

/* For cancel_at_exit. */
static Runner *the_runner;
static void *reserve;

static void
handle_interrupt(int signal_number)
{
	interrupted = true;
}

bool
is_interrupted(void)
{
	return interrupted;
}

/* Tasks without a deadline of their own run after the time limit too, as long as they are quick. */
static double
stopping_time(const Runner *runner)
{
	if (runner->options.deadline > 0)
		return runner->options.deadline;
	if (time_limit() == FOREVER)
		return FOREVER;
	return Max(time_limit(), runner->advanced_at + WRAP_UP_SECONDS);
}

static bool
is_late(const Runner *runner)
{
	return stopping_time(runner) != FOREVER && clock_seconds() >= stopping_time(runner);
}

bool
should_stop(const Runner *runner)
{
	return interrupted || is_late(runner);
}

static bool
must_stop_waiting(void *runner)
{
	return should_stop(runner);
}

/* Counts from when we notice, so that the cancels are sent however late that is. */
static bool
must_stop_for_good(void *argument)
{
	Runner *runner = argument;

	if (runner->abandon_at == 0 && is_late(runner))
		runner->abandon_at = clock_seconds() + CANCEL_SECONDS;
	return runner->abandon_at > 0 && clock_seconds() >= runner->abandon_at;
}

/* Lack of memory ends the program from anywhere, and the server would work on without us. */
static void
cancel_at_exit(void)
{
	pg_free(reserve);
	for_each_busy_job(job, the_runner)
	{
		PGcancelConn *request = PQcancelCreate(job->connection);

		PQcancelBlocking(request);
		PQcancelFinish(request);
	}
}

Runner *
create_runner(Server *server, SessionPlan *sessions, RunOptions options)
{
	struct sigaction action = {.sa_handler = handle_interrupt,
							   .sa_flags = SA_RESETHAND | SA_RESTART};
	Runner *runner = scratch_zeroed(sizeof(Runner));

	runner->server = server;
	runner->sessions = sessions;
	runner->options = options;
	runner->jobs = scratch_zeroed(options.budget.jobs * sizeof(Job));
	runner->job_limit = options.budget.jobs;
	for (int i = 0; i < options.budget.jobs; i++)
		runner->jobs[i].runner = runner;
	if (!options.keeps_worker_setting)
		add_session_setting(sessions, "max_parallel_maintenance_workers",
							format("%d", options.budget.workers));

	sigemptyset(&action.sa_mask);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);

	the_runner = runner;
	reserve = pg_malloc(RESERVE_BYTES);
	if (atexit(cancel_at_exit) != 0)
		out_of_memory();
	return runner;
}

void
close_runner(Runner *runner)
{
	for (int i = 0; i < runner->options.budget.jobs; i++)
		disconnect_job(&runner->jobs[i]);
}

void
report_engine_use(const Runner *runner)
{
	if (runner->sessions->uses_engine)
		say(describe_engine_use(&runner->engine_use));
}

/* This returns once the server has signalled the backend, so it cannot hit a later statement. */
void
cancel_job(Job *job, CancelReason reason)
{
	const char *error;

	job->cancel_reason = reason;
	job->canceled_at = clock_seconds();
	stop_waits_when(must_stop_for_good, job->runner);
	error = cancel_statement(job->connection, job->canceled_at + CANCEL_SECONDS);
	stop_waits_when(must_stop_waiting, job->runner);
	if (error != NULL)
	{
		clear_display();
		pg_log_warning("could not cancel %s: %s", describe_batch(&job->batch), error);
	}
}

static void
read_results(Job *job)
{
	if (!collect_reply(job->connection, &job->reply))
		return;
	if (has_succeeded(job->reply))
		PQclear(job->reply);
	else
		job->failure = job->reply;
	job->reply = NULL;

	if (!should_stop(job->runner))
		job->runner->advanced_at = clock_seconds();
	if (job->failure == NULL)
		look_for_engine(&job->runner->engine_use, job->runner->server, job->connection,
						job->engine_tables);
	else
		job->runner->engine_use.was_interrupted = true;
	finish_job(job);
	if (PQstatus(job->connection) != CONNECTION_OK)
		disconnect_job(job);
}

static void
send_batch(Runner *runner, Job *job, Task *first, int workers)
{
	size_t mark = scratch_mark();
	const char *sql;
	bool sent;

	take_batch(&runner->queue, first, runner->job_limit, &job->batch);
	job->workers = workers;
	job->started_at = job->next_report = clock_seconds();
	plan_next_look(job, job->started_at);
	job->cancel_reason = CANCEL_NONE;
	job->skipped_as = TASK_DONE;
	job->scanned_pages = 0;
	job->activity[0] = '\0';
	job->reported_blocker = job->reported_waiter = UNKNOWN;

	sql = batch_statement(&job->batch, workers);
	if (runner->server->options->echo)
		clear_display();
	echo_statement(runner->server, sql);
	sent = send_statement(job->connection, sql);
	scratch_release(mark);
	if (!sent)
		read_results(job);
}

/* Returns whether it is worth calling again. */
static bool
start_job(Runner *runner)
{
	Budget budget = {runner->job_limit, runner->options.budget.workers};
	Task *task = next_task(&runner->queue);
	int free_processes = budget_processes(budget);
	int running = 0;
	int64 running_cost = 0;
	bool batch_is_running = false;
	int workers;
	Job *job;

	for_each_busy_job(busy, runner)
	{
		running++;
		free_processes -= 1 + busy->workers;
		running_cost += Max(busy->batch.cost - busy->scanned_pages, 0);
		batch_is_running |= busy->batch.count > 1;
	}
	if (task == NULL || running >= budget.jobs || free_processes <= 0)
		return false;

	/* Workers cannot be added later, and a batch of small tables will soon be done. */
	workers = choose_workers(&runner->queue, task, budget, running, running_cost);
	if (workers >= free_processes && batch_is_running)
		return false;

	if ((job = connect_job(runner, task->database, running)) != NULL)
		send_batch(runner, job, task, Min(workers, free_processes - 1));
	return true;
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

	for_each_busy_job(job, runner)
	{
		if (!should_stop(runner))
			timeout = Min(timeout, Max(job->next_look - now, 0) * 1000 + 1);
		sockets[count] = (struct pollfd){.fd = PQsocket(job->connection), .events = POLLIN};
		owners[count++] = job;
	}
	if (count > 0)
	{
		/* After a quiet tick we read from all, as poll does not see what TLS has buffered. */
		bool is_quiet = poll(sockets, count, (int) timeout) <= 0;

		for (int i = 0; i < count; i++)
			if (is_quiet || sockets[i].revents != 0)
				read_results(owners[i]);
	}
	return count > 0;
}

/* A statement that is still queued in a pooler goes away with its connection. */
static void
abandon_job(Job *job)
{
	clear_display();
	pg_log_warning("the server has not confirmed the cancel of %s, which may still be running",
				   describe_batch(&job->batch));
	for (int i = 0; i < job->batch.count; i++)
		job->batch.tasks[i]->state = TASK_CANCELED;
	job->runner->engine_use.was_interrupted = true;
	job->batch.count = 0;
	PQclear(job->reply);
	job->reply = NULL;
	disconnect_job(job);
}

static void
stop_jobs(Runner *runner)
{
	for_each_busy_job(job, runner)
	{
		if (job->cancel_reason == CANCEL_TO_STOP && must_stop_for_good(runner))
			abandon_job(job);
		else if (job->cancel_reason != CANCEL_TO_STOP ||
				 clock_seconds() >= job->canceled_at + CANCEL_AGAIN_SECONDS)
			cancel_job(job, CANCEL_TO_STOP);
	}
}

/* The caller counts the tables that are left, but these tasks have none. */
static void
warn_of_stale_ages(const Runner *runner)
{
	const TaskList *tasks = &runner->queue.tasks;
	int count = 0;

	for (const Task *task = tasks->items; task < tasks->items + tasks->count; task++)
		count +=
			task->table == NULL && (task->state < TASK_RUNNING || task->state == TASK_CANCELED);
	if (count > 0 && !interrupted)
		pg_log_warning("the time limit came before the age of %s could be updated",
					   format_counted(count, "database"));
}

void
run_tasks(Runner *runner, TaskList tasks)
{
	runner->queue = make_queue(tasks, runner->server);
	runner->total_cost = runner->queue.unstarted_cost;
	runner->abandon_at = 0;
	runner->started_at = runner->advanced_at = clock_seconds();
	for (int i = 0; i < runner->options.budget.jobs; i++)
		runner->jobs[i].batch.tasks = scratch_zeroed(runner->queue.batch_limit * sizeof(Task *));

	stop_waits_when(must_stop_waiting, runner);
	runner->server->jobs_are_running = true;
	do
	{
		size_t mark;

		if (clock_seconds() >= runner->limit_ends_at)
			runner->job_limit = runner->options.budget.jobs;
		while (!should_stop(runner) && start_job(runner))
			continue;
		tidy_connections(runner);

		mark = scratch_mark();
		if (should_stop(runner))
			stop_jobs(runner);
		else
			look_at_jobs(runner);
		show_progress(runner);
		scratch_release(mark);
	} while (wait_for_jobs(runner));
	runner->server->jobs_are_running = false;
	stop_waits_when(must_stop_for_good, runner);
	clear_display();
	warn_of_stale_ages(runner);
}
