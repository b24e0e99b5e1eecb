/*
 * runner.c
 *	  Starts statements as the budget allows, waits for them, and cancels them.
 *
 * run_tasks returns only when the server has finished or given up every
 * statement, so nothing goes on behind the user's back.
 */
#include "postgres_fe.h"

#include <poll.h>
#include <signal.h>

#include "common/logging.h"

#include "common/display.h"
#include "common/query.h"
#include "common/quote.h"
#include "common/runner.h"
#include "common/scratch.h"
#include "common/units.h"

#define TICK_MILLISECONDS 50

/* A backend ignores a cancel request that overtakes its statement. */
#define CANCEL_AGAIN_SECONDS 1.0

static volatile sig_atomic_t interrupted;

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

bool
should_stop(const Runner *runner)
{
	return interrupted ||
		   (runner->options.deadline > 0 && clock_seconds() >= runner->options.deadline);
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

	/* Ctrl-C also ends the tee that reads our output, and we have statements to cancel. */
	signal(SIGPIPE, SIG_IGN);
	return runner;
}

static void
disconnect(Job *job)
{
	PQfinish(job->connection);
	job->connection = NULL;
}

void
close_runner(Runner *runner)
{
	for (int i = 0; i < runner->options.budget.jobs; i++)
		disconnect(&runner->jobs[i]);
}

/* This returns once the server has signalled the backend, so it cannot hit a later statement. */
void
cancel_job(Job *job, CancelReason reason)
{
	PGcancelConn *request = PQcancelCreate(job->connection);

	job->cancel_reason = reason;
	job->canceled_at = clock_seconds();
	if (!PQcancelBlocking(request))
	{
		const char *message = PQcancelErrorMessage(request);

		clear_display();
		pg_log_warning("could not cancel %s: %s", describe_batch(&job->batch),
					   printable(format("%.*s", (int) strcspn(message, "\n"), message)));
	}
	PQcancelFinish(request);
}

/* Best is one that is in the database already, then one that is connected to another. */
static Job *
choose_idle_job(Runner *runner, const Database *database)
{
	Job *chosen = NULL;

	for (Job *job = runner->jobs; job < runner->jobs + runner->options.budget.jobs; job++)
	{
		if (job->batch.count > 0)
			continue;
		if (job->connection != NULL && job->database == database->oid)
			return job;
		if (chosen == NULL || (chosen->connection == NULL && job->connection != NULL))
			chosen = job;
	}
	return chosen;
}

static const char *
connect_job(Runner *runner, Job *job, const Database *database)
{
	const char *error;

	/* An idle connection has something to read only if the server has ended it. */
	if (job->connection != NULL && job->database == database->oid &&
		PQsocketPoll(PQsocket(job->connection), true, false, 0) == 0)
		return NULL;

	disconnect(job);
	job->connection =
		open_session(runner->server, runner->sessions, database->name, &job->pid, &error);
	if (job->connection == NULL)
		return error;
	job->database = database->oid;
	PQsetNoticeReceiver(job->connection, receive_notice, job);
	return NULL;
}

static void
give_up_database(Runner *runner, const Database *database, const char *error)
{
	Queue *queue = &runner->queue;

	pg_log_error("could not connect to database %s: %s", shown_identifier(database->name), error);
	for (Task *task = queue->tasks.items; task < queue->tasks.items + queue->tasks.count; task++)
	{
		if (task->database != database || task->state > TASK_DEFERRED)
			continue;
		task->state = TASK_FAILED;
		task->problem = error;
		queue->unstarted--;
		queue->unstarted_cost -= task_cost(task);
	}
}

/* The server may be short of connections.  We can only blame the database once we are alone. */
static void
handle_connection_failure(Runner *runner, const Database *database, int running, const char *error)
{
	clear_display();
	if (running > 0)
	{
		pg_log_warning("going on with %s: %s", format_counted(running, "job"), error);
		runner->job_limit = running;
		return;
	}
	give_up_database(runner, database, error);
	runner->job_limit = runner->options.budget.jobs;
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
	sent = PQsendQuery(job->connection, sql);
	scratch_release(mark);
	if (!sent)
	{
		job->failure = PQmakeEmptyPGresult(job->connection, PGRES_FATAL_ERROR);
		finish_job(job);
		disconnect(job);
	}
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
	const char *error;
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

	job = choose_idle_job(runner, task->database);
	if ((error = connect_job(runner, job, task->database)) != NULL)
		handle_connection_failure(runner, task->database, running, error);
	else
		send_batch(runner, job, task, Min(workers, free_processes - 1));
	return true;
}

static void
read_results(Job *job)
{
	bool is_alive = PQconsumeInput(job->connection);

	while (!is_alive || !PQisBusy(job->connection))
	{
		PGresult *result = PQgetResult(job->connection);

		if (result == NULL)
		{
			finish_job(job);
			if (PQstatus(job->connection) != CONNECTION_OK)
				disconnect(job);
			return;
		}
		if (PQresultStatus(result) != PGRES_COMMAND_OK && job->failure == NULL)
			job->failure = result;
		else
			PQclear(result);
	}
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
	if (count > 0 && poll(sockets, count, (int) timeout) > 0)
		for (int i = 0; i < count; i++)
			if (sockets[i].revents != 0)
				read_results(owners[i]);
	return count > 0;
}

static void
stop_jobs(Runner *runner)
{
	for_each_busy_job(job, runner)
	{
		if (job->cancel_reason != CANCEL_TO_STOP ||
			clock_seconds() >= job->canceled_at + CANCEL_AGAIN_SECONDS)
			cancel_job(job, CANCEL_TO_STOP);
	}
}

void
run_tasks(Runner *runner, TaskList tasks)
{
	runner->queue = make_queue(tasks, runner->server);
	runner->total_cost = runner->queue.unstarted_cost;
	runner->started_at = clock_seconds();
	for (int i = 0; i < runner->options.budget.jobs; i++)
		runner->jobs[i].batch.tasks = scratch_zeroed(runner->queue.batch_limit * sizeof(Task *));

	do
	{
		size_t mark;

		while (!should_stop(runner) && start_job(runner))
			continue;

		mark = scratch_mark();
		if (should_stop(runner))
			stop_jobs(runner);
		else
			look_at_jobs(runner);
		show_progress(runner);
		scratch_release(mark);
	} while (wait_for_jobs(runner));
	clear_display();
}
