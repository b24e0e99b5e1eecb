/*
 * server.c
 *	  Connections to one server, and what we know of it and of our role.
 *
 * The first connection goes wherever libpq takes the user's options, and that
 * defines the server.  Every later one follows the route to it.  One connection
 * is enough for any command, if the server has no room for more.
 */
#include "postgres_fe.h"

#include "common/logging.h"
#include "common/string.h"

#include "common/layout.h"
#include "common/query.h"
#include "common/quote.h"
#include "common/scratch.h"
#include "common/server.h"
#include "common/units.h"

#define MAX_PARAMETERS 16

/* A backend keeps its place for a moment after we have closed its connection. */
#define BRIEF_SECONDS 0.25

/* A pooler does not refuse, but queues.  After this long we take the pool for full. */
#define BRIEF_QUEUE_SECONDS 1.0

#define FIRST_PAUSE_SECONDS 0.01
#define LONGEST_PAUSE_SECONDS 1.0
#define LONGEST_MONITOR_PAUSE_SECONDS 60.0

typedef struct Parameters
{
	const char *keywords[MAX_PARAMETERS];
	const char *values[MAX_PARAMETERS];
	int count;
} Parameters;

/* A later value replaces an earlier one, and libpq passes over NULL. */
static void
add_parameter(Parameters *parameters, const char *keyword, const char *value)
{
	parameters->keywords[parameters->count] = keyword;
	parameters->values[parameters->count++] = value;
}

static Parameters
user_parameters(const Server *server, const CommonOptions *options)
{
	Parameters parameters = {0};

	add_parameter(&parameters, "fallback_application_name", "pg_upkeep");
	add_parameter(&parameters, "host", options->host);
	add_parameter(&parameters, "port", options->port);
	add_parameter(&parameters, "user", options->user);
	add_parameter(&parameters, "password", server->password);

	/* Only the first dbname may be a connection string.  A later one is a plain name. */
	add_parameter(&parameters, "dbname", options->dbname ? options->dbname : "postgresql://");
	add_parameter(&parameters, "client_encoding", "SQL_ASCII");
	return parameters;
}

/* Only libpq's blocking call goes on to the next host of a list when one is silent. */
static PGconn *
try_first_connection(Server *server, const CommonOptions *options, const char *database)
{
	for (;;)
	{
		Parameters parameters = user_parameters(server, options);
		PGconn *connection;

		add_parameter(&parameters, "dbname", database);
		begin_blocking_call();
		connection = must_have(PQconnectdbParams(parameters.keywords, parameters.values, true));
		end_blocking_call();
		if (!PQconnectionNeedsPassword(connection) || PQstatus(connection) == CONNECTION_OK ||
			server->password != NULL || options->never_prompt || server->route.parameters != NULL)
			return connection;
		PQfinish(connection);
		server->password = simple_prompt("Password: ", false);
	}
}

/* Trying another database is only worth it if the server answered. */
static bool
server_answers(const Server *server, const CommonOptions *options)
{
	Parameters parameters = user_parameters(server, options);
	bool answers;

	begin_blocking_call();
	answers = PQpingParams(parameters.keywords, parameters.values, true) == PQPING_OK;
	end_blocking_call();
	return answers;
}

static PGconn *
make_first_connection(Server *server, const CommonOptions *options, bool any_database)
{
	const char *others[] = {NULL, "template1"};
	PGconn *preferred;

	if (!any_database || options->dbname != NULL || getenv("PGDATABASE") || getenv("PGSERVICE"))
		return try_first_connection(server, options, NULL);

	preferred = try_first_connection(server, options, "postgres");
	if (PQstatus(preferred) == CONNECTION_OK || !server_answers(server, options))
		return preferred;
	for (int i = 0; i < lengthof(others); i++)
	{
		PGconn *other = try_first_connection(server, options, others[i]);

		if (PQstatus(other) == CONNECTION_OK)
		{
			PQfinish(preferred);
			return other;
		}
		PQfinish(other);
	}
	return preferred;
}

/* The blocking call gives no SQLSTATE, so a server that speaks no English is not waited for. */
static bool
found_no_room(const PGconn *connection)
{
	static const char *const signs[] = {"too many connections for", "too many clients",
										"remaining connection slots",
										"no more connections allowed"};

	for (int i = 0; i < lengthof(signs) && PQstatus(connection) != CONNECTION_OK; i++)
		if (strstr(PQerrorMessage(connection), signs[i]) != NULL)
			return true;
	return false;
}

static int
seconds_for_room(PGconn *connection)
{
	int timeout = read_connect_timeout(connection);

	return timeout > 0 ? timeout : DEFAULT_CONNECT_SECONDS;
}

static PGconn *
await_first_connection(Server *server, const CommonOptions *options, bool any_database)
{
	PGconn *connection = make_first_connection(server, options, any_database);
	double give_up_at = clock_seconds() + seconds_for_room(connection);
	double pause = FIRST_PAUSE_SECONDS;

	if (time_limit() != FOREVER)
		give_up_at = Min(give_up_at, time_limit());
	while (found_no_room(connection) && clock_seconds() + pause < give_up_at)
	{
		PQfinish(connection);
		pause_until(clock_seconds() + pause);
		pause = Min(pause * 2, LONGEST_PAUSE_SECONDS);
		connection = make_first_connection(server, options, any_database);
	}
	return connection;
}

/* Makes this connection's server the one that all others must reach.  On failure it is closed. */
static const char *
adopt_connection(Server *server, PGconn *connection)
{
	Identity identity;
	Dialed dialed;

	server->features = features_of_version(PQserverVersion(connection));
	if (!server->features.supported)
		fail(format("the server is older than PostgreSQL %d", OLDEST_SERVER_MAJOR),
			 "Use that version's vacuumdb.");

	dialed = identify(connection, connection_deadline(read_connect_timeout(connection)), &identity);
	if (dialed.obstacle == OBSTACLE_SILENCE)
		return "the first query got no answer within connect_timeout, as when a pool is full";
	if (dialed.connection == NULL)
		return dialed.error;

	free_route(&server->route);
	server->route = make_route(connection, &identity);
	server->connection = connection;
	server->backend_pid = identity.pid;
	return NULL;
}

void
connect_server(Server *server, const CommonOptions *options, bool any_database)
{
	PGconn *connection;
	const char *error;

	*server = (Server){.options = options};
	if (options->always_prompt)
		server->password = simple_prompt("Password: ", false);

	/* As a parameter, our default would overrule a service file. */
	if (setenv("PGCONNECT_TIMEOUT", CppAsString2(DEFAULT_CONNECT_SECONDS), false) != 0)
		out_of_memory();

	connection = await_first_connection(server, options, any_database);
	if (PQstatus(connection) != CONNECTION_OK)
		fail(connection_error(connection),
			 PQconnectionNeedsPassword(connection) ?
				 "Give a password at the prompt, in ~/.pgpass or in PGPASSWORD." :
				 "Check that the server is running, and what -h, -p, -U and -d name.");
	if ((error = adopt_connection(server, connection)) != NULL)
		fail(error, "Try again, or connect to the server itself and not through a pooler.");

	warn_of_unknown_version(PQserverVersion(connection));
	server->options = pin_options(options, connection);
	server->seconds_for_room = seconds_for_room(connection);
	if ((error = read_server_facts(server)) != NULL)
		fail(format("could not read the server's state: %s", error),
			 "The server's log may say more, and --echo shows the query.");
}

const char *
connect_server_anew(Server *server, const CommonOptions *options)
{
	PGconn *connection;

	release_cluster_connection(server);
	connection = try_first_connection(server, options, server->route.entry_alias);
	if (PQstatus(connection) != CONNECTION_OK)
		return refuse_connection(connection, OBSTACLE_OTHER, connection_error(connection)).error;
	return adopt_connection(server, connection);
}

const char *
read_server_facts(Server *server)
{
	const char *error;
	Row row = first_row(run_query(server, server->connection,
								  "SELECT split_part(current_setting('server_version'), ' ', 1),"
								  " current_user, pg_is_in_recovery(),"
								  " current_setting('is_superuser')::bool,"
								  " pg_has_role('pg_read_all_stats', 'USAGE'),"
								  " has_function_privilege('pg_ls_dir(text)', 'EXECUTE'),"
								  " current_setting('block_size'),"
								  " current_setting('autovacuum_freeze_max_age'),"
								  " current_setting('autovacuum_multixact_freeze_max_age')",
								  &error));

	if (row.result == NULL)
		return error;
	server->version = printable(next_text(&row));
	server->role = next_text(&row);
	server->is_standby = next_flag(&row);
	server->is_superuser = next_flag(&row);
	server->sees_all_sessions = next_flag(&row);
	server->may_list_files = next_flag(&row);
	server->block_size = next_number(&row);
	server->freeze_max_age = next_number(&row);
	server->multixact_freeze_max_age = next_number(&row);
	server->gaps = NULL;
	server->gap_count = 0;
	return NULL;
}

/* Tries again and again for so many seconds, as long as it is only room that is lacking. */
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

/* Each try that fails keeps the jobs waiting, so the pauses between them grow. */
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

const char *
route_name(const Server *server, const char *database)
{
	return database_alias(&server->route, database);
}

void
note_gap(Server *server, const char *what, const char *remedy)
{
	for (int i = 0; i < server->gap_count; i++)
		if (strcmp(server->gaps[i].what, what) == 0)
			return;
	*append_item(server->gaps, server->gap_count) = (Gap){what, remedy};
}

const char *
grant_to_role(const Server *server, const char *privilege)
{
	return format("GRANT %s TO %s;", privilege, shown_identifier(server->role));
}

void
print_gaps(const Server *server, const char *heading)
{
	if (server->gap_count > 0)
		printf("\n%s\n", emphasized(heading));
	for (int i = 0; i < server->gap_count; i++)
	{
		print_paragraph("  - ", server->gaps[i].what);
		if (server->gaps[i].remedy != NULL)
			printf("      %s\n", server->gaps[i].remedy);
	}
}
