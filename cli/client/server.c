/*
 * server.c
 *	  Makes every connection after the first, and keeps the cluster's connection.
 *
 * Each of them follows the route to the server that the first connection reached.
 * If that server has no room for more, one connection is enough for any command.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/server.h"

/* A backend still counts against the limits for a moment after we have closed its connection. */
#define BRIEF_SECONDS 0.25

/* A pooler queues clients instead of refusing them.  After this long we take the pool for full. */
#define BRIEF_QUEUE_SECONDS 1.0

#define LONGEST_MONITOR_PAUSE_SECONDS 60.0

/* Keeps trying for so many seconds, as long as the only obstacle is a lack of free connections. */
static Dialed
await_room(const Route *route, const char *database, Oid oid, double seconds, bool stays_in_queue,
		   int *pid)
{
	double give_up_at = clock_seconds() + seconds;
	double pause = FIRST_PAUSE_SECONDS;

	for (;;)
	{
		double until = route->has_pooler && !stays_in_queue ?
						   clock_seconds() + BRIEF_QUEUE_SECONDS :
						   connection_deadline(route->connect_timeout);
		Dialed dialed = follow_route(route, database, oid, until, pid);

		if (dialed.obstacle != OBSTACLE_NO_ROOM || clock_seconds() >= give_up_at ||
			await_socket(-1, 0, Min(clock_seconds() + pause, give_up_at)) == WAIT_STOPPED)
			return dialed;
		pause = Min(pause * 2, LONGEST_PAUSE_SECONDS);
	}
}

Dialed
reach_database(Server *server, const char *database, Oid oid, Patience patience, int *pid)
{
	Dialed dialed = {.obstacle = OBSTACLE_NO_ROOM};
	bool was_full = simple_string_list_member(&server->full_databases, database);

	if (patience == PATIENCE_BRIEF || server->connection != NULL)
		dialed = await_room(&server->route, database, oid, BRIEF_SECONDS, false, pid);
	if (patience == PATIENCE_BRIEF || dialed.obstacle != OBSTACLE_NO_ROOM)
		return dialed;

	release_cluster_connection(server);
	dialed = await_room(&server->route, database, oid,
						was_full ? BRIEF_SECONDS : server->seconds_for_room, !was_full, pid);
	if (dialed.obstacle == OBSTACLE_NO_ROOM && !was_full)
		simple_string_list_append(&server->full_databases, database);
	return dialed;
}

PGconn *
connect_database(Server *server, const char *database, const char **error)
{
	int pid;
	Dialed dialed = reach_database(server, database, InvalidOid, PATIENCE_FULL, &pid);

	*error = dialed.error;
	return dialed.connection;
}

/*
 * Opens the cluster's connection while jobs run.  Each failed try delays them, so
 * tries get rarer.
 */
static Dialed
connect_beside_jobs(Server *server)
{
	const char *databases[] = {server->lodging, server->route.entry_name};
	Dialed dialed = {NULL, OBSTACLE_NO_ROOM, "there is no connection to spare"};

	if (clock_seconds() < server->next_try_at)
		return dialed;
	for (int i = 0; i < lengthof(databases) && dialed.connection == NULL; i++)
		if (databases[i] != NULL)
			dialed = reach_database(server, databases[i], InvalidOid, PATIENCE_BRIEF,
									&server->backend_pid);

	server->retry_pause = dialed.connection != NULL ?
							  0 :
							  Min(Max(server->retry_pause * 2, 2), LONGEST_MONITOR_PAUSE_SECONDS);
	server->next_try_at = clock_seconds() + server->retry_pause;
	return dialed;
}

PGconn *
cluster_connection(Server *server, const char **error)
{
	Dialed dialed;

	if (PQstatus(server->connection) == CONNECTION_OK)
		return server->connection;
	release_cluster_connection(server);
	if (server->jobs_are_running)
		dialed = connect_beside_jobs(server);
	else
		dialed = reach_database(server, server->route.entry_name, InvalidOid, PATIENCE_FULL,
								&server->backend_pid);
	*error = dialed.error;
	return server->connection = dialed.connection;
}

void
release_cluster_connection(Server *server)
{
	PQfinish(server->connection);
	server->connection = NULL;
	server->backend_pid = 0;
}

void
set_jobs_running(Server *server, bool are_running)
{
	Assert(server->jobs_are_running != are_running);
	server->jobs_are_running = are_running;
}

void
move_cluster_connection(Server *server, const char *database)
{
	if (database != server->lodging)
		release_cluster_connection(server);
	server->lodging = database;
}

const char *
route_name(const Server *server, const char *database)
{
	return database_alias(&server->route, database);
}

const char *
grant_to_role(const Server *server, const char *privilege)
{
	return format("GRANT %s TO %s;", privilege, shown_identifier(server->role));
}

const char *
format_pages(const Server *server, int64 pages)
{
	return format_bytes((double) pages * server->block_size);
}
