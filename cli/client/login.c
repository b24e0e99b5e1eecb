/*
 * login.c
 *	  Makes a command's first connection, and learns what the server and our role
 *	  are.
 *
 * The first connection goes wherever libpq takes the user's options, and that
 * defines the server.  server.c makes all later connections.
 */
#include "postgres_fe.h"

#include "common/string.h"

#include "base/fail.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/login.h"
#include "client/query.h"
#include "client/rows.h"

#define MAX_PARAMETERS 16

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
	/* libpq needs a NULL after the last. */
	Assert(parameters->count < MAX_PARAMETERS - 1);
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

/* We use libpq's blocking call, because only that moves on from a silent host to the next. */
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

/* If the server itself does not answer, there is no point in trying another of its databases. */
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

	preferred = try_first_connection(server, options, MAINTENANCE_DATABASE);
	if (PQstatus(preferred) == CONNECTION_OK ||
		strstr(PQerrorMessage(preferred), "timeout expired") != NULL ||
		!server_answers(server, options))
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

/*
 * The blocking call gives no SQLSTATE, so we know a full server only by its English
 * messages.  One that speaks another language is not waited for.
 */
static bool
found_no_room(const PGconn *connection)
{
	static const char *const signs[] = {"too many connections for", "too many clients",
										"remaining connection slots", PGBOUNCER_IS_FULL};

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

/* We pass our default in the environment, since a parameter would overrule a service file. */
static void
set_default_timeout(void)
{
	if (setenv("PGCONNECT_TIMEOUT", CppAsString2(DEFAULT_CONNECT_SECONDS), false) != 0)
		out_of_memory();
}

/* Takes the last steps, once the connection has been adopted.  Returns NULL, or an error. */
static const char *
settle_in(Server *server, const CommonOptions *options)
{
	const char *error;

	warn_of_unknown_version(PQserverVersion(server->connection));
	server->options = pin_options(options, server->connection);
	server->seconds_for_room = seconds_for_room(server->connection);
	error = read_server_facts(server);
	return error != NULL ? format(STATE_ERROR, error) : NULL;
}

void
connect_server(Server *server, const CommonOptions *options, bool any_database)
{
	connect_server_or(server, options, any_database, NULL);
}

bool
connect_server_or(Server *server, const CommonOptions *options, bool any_database,
				  const CommonOptions *others)
{
	PGconn *connection;
	const char *error;

	*server = (Server){.options = options};
	if (options->always_prompt)
		server->password = simple_prompt("Password: ", false);

	set_default_timeout();
	connection = await_first_connection(server, options, any_database);
	if (PQstatus(connection) != CONNECTION_OK && others != NULL)
	{
		PQfinish(connection);
		server->options = options = others;
		connection = await_first_connection(server, options, true);
	}
	if (PQstatus(connection) != CONNECTION_OK)
		fail(connection_error(connection),
			 PQconnectionNeedsPassword(connection) ?
				 "Give a password at the prompt, in ~/.pgpass or in PGPASSWORD." :
				 "Check that the server is running, and what -h, -p, -U and -d name.");
	if ((error = adopt_connection(server, connection)) != NULL)
		fail(error, "Try again, or connect to the server itself and not through a pooler.");
	if ((error = settle_in(server, options)) != NULL)
		fail(error, STATE_HINT);
	return options != others;
}

const char *
try_connect_server(Server *server, const CommonOptions *options, char *password,
				   bool *needs_password)
{
	CommonOptions unprompted = *options;
	PGconn *connection;
	const char *error;

	*server = (Server){.options = options, .password = password};
	unprompted.never_prompt = true;
	set_default_timeout();
	connection = await_first_connection(server, &unprompted, true);
	*needs_password =
		PQstatus(connection) != CONNECTION_OK && PQconnectionNeedsPassword(connection);
	if (PQstatus(connection) != CONNECTION_OK)
		return refuse_connection(connection, OBSTACLE_OTHER, connection_error(connection)).error;
	error = adopt_connection(server, connection);
	return error != NULL ? error : settle_in(server, options);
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

/*
 * A promotion writes the new timeline's history file.  A time in the future is of no use,
 * since no vacuum could get past it.  Some managed services refuse these functions.
 */
static int64
read_promotion_time(const Server *server)
{
	const char *error;
	Row row = first_row(
		run_query(server, server->connection,
				  "SELECT (SELECT extract(epoch FROM modification)::int8 FROM pg_ls_waldir()"
				  " WHERE name = timeline || '.history' AND modification <= now())"
				  " FROM left(pg_walfile_name(pg_current_wal_lsn()), 8) AS timeline"
				  " WHERE timeline <> '00000001'",
				  &error));
	int64 seconds = next_number(&row);

	return Max(seconds, 0);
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
								  " current_setting('citus.version', true) IS NOT NULL,"
								  " current_setting('block_size'),"
								  " current_setting('autovacuum_freeze_max_age'),"
								  " current_setting('autovacuum_multixact_freeze_max_age'),"
								  " has_function_privilege('pg_ls_waldir()', 'EXECUTE')",
								  &error));

	if (row.result == NULL)
		return error;
	server->version = printable(next_text(&row));
	server->role = next_text(&row);
	server->is_standby = next_flag(&row);
	server->is_superuser = next_flag(&row);
	server->sees_all_sessions = next_flag(&row);
	server->may_list_files = next_flag(&row);
	server->has_citus = next_flag(&row);
	server->block_size = next_number(&row);
	server->freeze_max_age = next_number(&row);
	server->multixact_freeze_max_age = next_number(&row);
	server->promoted_at = next_flag(&row) && !server->is_standby ? read_promotion_time(server) : 0;

	return NULL;
}
