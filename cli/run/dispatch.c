/*
 * dispatch.c
 *	  Finds each statement a connection, within what the server has room for, and
 *	  closes those that have nothing to do.
 *
 * An idle connection takes a place from the applications, and keeps its database
 * from being dropped, renamed or copied.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/display.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/query.h"
#include "run/dispatch.h"
#include "run/limits.h"
#include "run/stopping.h"

/* After a refused connection we run fewer jobs for this long.  The pause doubles each time. */
#define FIRST_LIMIT_PAUSE_SECONDS 5.0
#define LONGEST_LIMIT_PAUSE_SECONDS 300.0

struct Dispatcher
{
	Server *server;
	SessionPlan *sessions;
	EngineUse *engine_use;
	JobList jobs;
	Queue *queue;
	bool may_move; /* the cluster's connection may follow the jobs to their databases */

	/* The limit is lowered if the server has no more connections, and raised after a pause. */
	int job_limit;
	double limit_pause;
	double limit_ends_at;
	bool warned_of_limit;
};

Dispatcher *
create_dispatcher(Server *server, SessionPlan *sessions, EngineUse *engine_use, JobList jobs,
				  Queue *queue, bool may_move)
{
	Dispatcher *dispatcher = scratch_zeroed(sizeof(Dispatcher));

	*dispatcher = (Dispatcher){.server = server,
							   .sessions = sessions,
							   .engine_use = engine_use,
							   .jobs = jobs,
							   .queue = queue,
							   .may_move = may_move,
							   .job_limit = jobs.count};
	return dispatcher;
}

int
job_limit(const Dispatcher *dispatcher)
{
	return dispatcher->job_limit;
}

void
review_job_limit(Dispatcher *dispatcher)
{
	if (clock_seconds() >= dispatcher->limit_ends_at)
		dispatcher->job_limit = dispatcher->jobs.count;
}

/* Prefers a job that is in this database, then one that is in another, to add no connection. */
static Job *
choose_idle_job(Dispatcher *dispatcher, const Database *database)
{
	Job *chosen = NULL;

	for_each_job(job, dispatcher->jobs)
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
close_idle_jobs(Dispatcher *dispatcher, Oid spared_database)
{
	for_each_job(job, dispatcher->jobs)
	{
		if (job->batch.count == 0 && job->database != spared_database)
			disconnect_job(job);
	}
}

/* We ask by OID, because a database that was only renamed still needs its work. */
static bool
was_dropped(Server *server, const Database *database)
{
	const char *error;
	PGresult *found = run_query(
		server, server->connection,
		format(
			"SELECT FROM pg_database WHERE oid = '%u' AND datconnlimit <> " INVALID_DATABASE_LIMIT,
			database->oid),
		&error);

	return found != NULL && PQntuples(found) == 0;
}

/* A database that is gone has no age to update, and it is no failure that its tables are gone. */
static void
give_up_database(Dispatcher *dispatcher, const Database *database, Dialed refusal)
{
	const char *name = shown_identifier(database->name);
	bool is_dropped = was_dropped(dispatcher->server, database);

	if (is_dropped || refusal.obstacle == OBSTACLE_NO_DATABASE)
		end_database_tasks(dispatcher->queue, database, true, TASK_DONE, NULL);
	if (is_dropped)
	{
		if (end_database_tasks(dispatcher->queue, database, false, TASK_VANISHED,
							   "its database was dropped") > 0)
			pg_log_warning("skipped database %s: it was dropped", name);
	}
	else if (end_database_tasks(dispatcher->queue, database, false, TASK_FAILED, refusal.error) > 0)
		pg_log_error("could not connect to database %s: %s", name, refusal.error);
}

static void
lower_job_limit(Dispatcher *dispatcher, int running, const char *error)
{
	if (!dispatcher->warned_of_limit)
		pg_log_warning("going on with %s: %s", format_counted(running, "job"), error);
	dispatcher->warned_of_limit = true;
	dispatcher->job_limit = running;
	dispatcher->limit_pause = Min(Max(dispatcher->limit_pause * 2, FIRST_LIMIT_PAUSE_SECONDS),
								  LONGEST_LIMIT_PAUSE_SECONDS);
	dispatcher->limit_ends_at = clock_seconds() + dispatcher->limit_pause;
}

/* Our own jobs may be what fills the server, so we give a database up only when none is running. */
static void
handle_refusal(Dispatcher *dispatcher, const Database *database, int running, Dialed refusal)
{
	if (should_stop())
		return;
	clear_display();
	if (running > 0 && refusal.obstacle != OBSTACLE_WRONG_PLACE &&
		refusal.obstacle != OBSTACLE_NO_DATABASE)
		lower_job_limit(dispatcher, running, refusal.error);
	else
	{
		give_up_database(dispatcher, database, refusal);
		dispatcher->job_limit = dispatcher->jobs.count;
	}
}

Job *
connect_job(Dispatcher *dispatcher, const Database *database, int running)
{
	Job *job = choose_idle_job(dispatcher, database);
	const char *error;
	Dialed dialed;

	Assert(job != NULL);

	/* An idle connection has something to read only if the server has ended it. */
	if (job->connection != NULL && job->database == database->oid &&
		PQsocketPoll(PQsocket(job->connection), true, false, 0) == 0)
		return job;

	/* The monitor's connection matters more than another job, so it gets its place first. */
	if (running > 0 && job->connection == NULL && !dispatcher->sessions->is_pooled)
		cluster_connection(dispatcher->server, &error);
	if (running == 0)
		close_idle_jobs(dispatcher, InvalidOid);
	disconnect_job(job);

	dialed = open_session(dispatcher->server, dispatcher->sessions, database,
						  running > 0 ? PATIENCE_BRIEF : PATIENCE_FULL, &job->pid);
	if (dialed.connection == NULL)
	{
		handle_refusal(dispatcher, database, running, dialed);
		return NULL;
	}
	job->connection = dialed.connection;
	job->database = database->oid;
	job->engine_tables = dispatcher->sessions->uses_engine ?
							 begin_watching_engine(dispatcher->engine_use, dispatcher->server,
												   job->connection, job->pid != 0) :
							 UNKNOWN;
	return job;
}

bool
limit_job(Dispatcher *dispatcher, Job *job, const Task *task, int share, int running)
{
	size_t mark = scratch_mark();
	const char *error = apply_wal_share(dispatcher->server, job, task, share);

	if (error == NULL)
	{
		scratch_release(mark);
		return true;
	}
	disconnect_job(job);
	handle_refusal(dispatcher, task->database, running, (Dialed){NULL, OBSTACLE_OTHER, error});
	return false;
}

/* Returns the database for the cluster's connection, or NULL for the one that it began in. */
static const char *
choose_lodging(const Dispatcher *dispatcher)
{
	const Server *server = dispatcher->server;
	const char *present = server->lodging != NULL ? server->lodging : server->route.entry_name;
	const char *chosen = NULL;

	if (!dispatcher->may_move || strcmp(server->route.entry_name, MAINTENANCE_DATABASE) == 0)
		return NULL;
	for_each_busy_job(job, dispatcher->jobs)
	{
		chosen = job->batch.tasks[0]->database->name;
		if (strcmp(chosen, present) == 0)
			return server->lodging;
	}
	return chosen;
}

void
tidy_connections(Dispatcher *dispatcher)
{
	const Task *next = should_stop() ? NULL : next_task(dispatcher->queue);
	const char *lodging = choose_lodging(dispatcher);

	close_idle_jobs(dispatcher, next != NULL ? next->database->oid : InvalidOid);
	move_cluster_connection(dispatcher->server, lodging);
}
