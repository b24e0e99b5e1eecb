/*
 * jobs.c
 *	  Finds each statement a connection, within what the server has room for, and
 *	  closes those that have nothing to do.
 *
 * An idle connection takes a place from the applications, and keeps its database
 * from being dropped, renamed or copied.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "common/display.h"
#include "common/query.h"
#include "common/quote.h"
#include "common/runner.h"
#include "common/scratch.h"
#include "common/units.h"

/* How long to make do with fewer jobs before we ask again.  It doubles each time. */
#define FIRST_LIMIT_PAUSE_SECONDS 5.0
#define LONGEST_LIMIT_PAUSE_SECONDS 300.0

/* This database exists for utilities, so a connection that stays there is in nobody's way. */
#define MAINTENANCE_DATABASE "postgres"

#define for_each_job(job, runner)                                                                  \
	for (Job *job = (runner)->jobs; job < (runner)->jobs + (runner)->options.budget.jobs; job++)

void
disconnect_job(Job *job)
{
	PQfinish(job->connection);
	job->connection = NULL;
}

/* Best is one that is in the database already, then one that is connected to another. */
static Job *
choose_idle_job(Runner *runner, const Database *database)
{
	Job *chosen = NULL;

	for_each_job(job, runner)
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

/* With InvalidOid, no database is spared. */
static void
close_idle_jobs(Runner *runner, Oid spared_database)
{
	for_each_job(job, runner)
	{
		if (job->batch.count == 0 && job->database != spared_database)
			disconnect_job(job);
	}
}

/* Ends a database's unstarted tasks, or only those without a table.  Returns how many. */
static int
settle_database(Runner *runner, const Database *database, bool spares_tables, TaskState state,
				const char *problem)
{
	Queue *queue = &runner->queue;
	int count = 0;

	for (Task *task = queue->tasks.items; task < queue->tasks.items + queue->tasks.count; task++)
	{
		if (task->database != database || task->state > TASK_DEFERRED ||
			(spares_tables && task->table != NULL))
			continue;
		task->state = state;
		task->problem = problem;
		queue->unstarted--;
		queue->unstarted_cost -= task_cost(task);
		count++;
	}
	return count;
}

/* We ask by OID, because a database that was only renamed still needs its work. */
static bool
was_dropped(Server *server, const Database *database)
{
	const char *error;
	PGresult *found = run_query(
		server, server->connection,
		format("SELECT FROM pg_database WHERE oid = '%u' AND datconnlimit <> -2", database->oid),
		&error);

	return found != NULL && PQntuples(found) == 0;
}

/* A database that is gone has no age to update, and it is no failure that its tables are gone. */
static void
give_up_database(Runner *runner, const Database *database, Dialed refusal)
{
	const char *name = shown_identifier(database->name);
	bool is_dropped = was_dropped(runner->server, database);

	if (is_dropped || refusal.obstacle == OBSTACLE_NO_DATABASE)
		settle_database(runner, database, true, TASK_DONE, NULL);
	if (is_dropped)
	{
		if (settle_database(runner, database, false, TASK_VANISHED, "its database was dropped") > 0)
			pg_log_warning("skipped database %s: it was dropped", name);
	}
	else if (settle_database(runner, database, false, TASK_FAILED, refusal.error) > 0)
		pg_log_error("could not connect to database %s: %s", name, refusal.error);
}

static void
lower_job_limit(Runner *runner, int running, const char *error)
{
	if (!runner->warned_of_limit)
		pg_log_warning("going on with %s: %s", format_counted(running, "job"), error);
	runner->warned_of_limit = true;
	runner->job_limit = running;
	runner->limit_pause =
		Min(Max(runner->limit_pause * 2, FIRST_LIMIT_PAUSE_SECONDS), LONGEST_LIMIT_PAUSE_SECONDS);
	runner->limit_ends_at = clock_seconds() + runner->limit_pause;
}

/* Our other jobs may be what fills the server, so a database is only given up when none runs. */
static void
handle_refusal(Runner *runner, const Database *database, int running, Dialed refusal)
{
	if (should_stop(runner))
		return;
	clear_display();
	if (running > 0 && refusal.obstacle != OBSTACLE_WRONG_PLACE &&
		refusal.obstacle != OBSTACLE_NO_DATABASE)
		lower_job_limit(runner, running, refusal.error);
	else
	{
		give_up_database(runner, database, refusal);
		runner->job_limit = runner->options.budget.jobs;
	}
}

/* An idle job that is connected to the database, or NULL if the failure has been dealt with. */
Job *
connect_job(Runner *runner, const Database *database, int running)
{
	Job *job = choose_idle_job(runner, database);
	const char *error;
	Dialed dialed;

	/* An idle connection has something to read only if the server has ended it. */
	if (job->connection != NULL && job->database == database->oid &&
		PQsocketPoll(PQsocket(job->connection), true, false, 0) == 0)
		return job;

	/* The connection that watches the jobs matters more than one job more. */
	if (running > 0 && job->connection == NULL && !runner->sessions->is_pooled)
		cluster_connection(runner->server, &error);
	if (running == 0)
		close_idle_jobs(runner, InvalidOid);
	disconnect_job(job);

	dialed = open_session(runner->server, runner->sessions, database,
						  running > 0 ? PATIENCE_BRIEF : PATIENCE_FULL, &job->pid);
	if (dialed.connection == NULL)
	{
		handle_refusal(runner, database, running, dialed);
		return NULL;
	}
	job->connection = dialed.connection;
	job->database = database->oid;
	job->engine_tables = runner->sessions->uses_engine ?
							 begin_watching_engine(&runner->engine_use, runner->server,
												   job->connection, job->pid != 0) :
							 UNKNOWN;
	PQsetNoticeReceiver(job->connection, receive_notice, job);
	return job;
}

/*
 * The database for the cluster's connection, or NULL for the one that it began
 * in.  A function that watches the run may need privileges that it has only there.
 */
static const char *
choose_lodging(const Runner *runner)
{
	const Server *server = runner->server;
	const char *present = server->lodging != NULL ? server->lodging : server->route.entry_name;
	const char *chosen = NULL;

	if (runner->options.watch != NULL ||
		strcmp(server->route.entry_name, MAINTENANCE_DATABASE) == 0)
		return NULL;
	for_each_busy_job(job, runner)
	{
		chosen = job->batch.tasks[0]->database->name;
		if (strcmp(chosen, present) == 0)
			return server->lodging;
	}
	return chosen;
}

/* Call this once every job that can start has started. */
void
tidy_connections(Runner *runner)
{
	Server *server = runner->server;
	const Task *next = should_stop(runner) ? NULL : next_task(&runner->queue);
	const char *lodging = choose_lodging(runner);

	close_idle_jobs(runner, next != NULL ? next->database->oid : InvalidOid);
	if (lodging != server->lodging)
		release_cluster_connection(server);
	server->lodging = lodging;
}
