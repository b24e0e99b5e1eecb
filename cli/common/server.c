/*
 * server.c
 *	  Connections to one server, and what we know of it and of our role.
 *
 * fe_utils' connectDatabase exits on failure, prints the server's words as they
 * come, and may reach another host of a list each time.  None of that will do.
 */
#include "postgres_fe.h"

#include "common/logging.h"
#include "common/string.h"

#include "common/layout.h"
#include "common/query.h"
#include "common/quote.h"
#include "common/scratch.h"
#include "common/server.h"

#define DEFAULT_CONNECT_TIMEOUT "10"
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
	parameters->keywords[parameters->count] = keyword;
	parameters->values[parameters->count++] = value;
}

static Parameters
user_parameters(const Server *server)
{
	const CommonOptions *options = server->options;
	Parameters parameters = {0};

	if (getenv("PGCONNECT_TIMEOUT") == NULL)
		add_parameter(&parameters, "connect_timeout", DEFAULT_CONNECT_TIMEOUT);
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

static void
ignore_notice(void *argument, const char *message)
{
}

static PGconn *
try_first_connection(Server *server, const char *database)
{
	for (;;)
	{
		Parameters parameters = user_parameters(server);
		PGconn *connection;

		add_parameter(&parameters, "dbname", database);
		connection = PQconnectdbParams(parameters.keywords, parameters.values, true);
		if (!PQconnectionNeedsPassword(connection) || PQstatus(connection) == CONNECTION_OK ||
			server->password != NULL || server->options->never_prompt)
			return connection;
		PQfinish(connection);
		server->password = simple_prompt("Password: ", false);
	}
}

/* Trying another database is only worth it if the server answered. */
static bool
server_answers(const Server *server)
{
	Parameters parameters = user_parameters(server);

	return PQpingParams(parameters.keywords, parameters.values, true) == PQPING_OK;
}

static PGconn *
connect_to_some_database(Server *server)
{
	const char *others[] = {NULL, "template1"};
	PGconn *preferred = try_first_connection(server, "postgres");

	if (PQstatus(preferred) == CONNECTION_OK || !server_answers(server))
		return preferred;
	for (int i = 0; i < lengthof(others); i++)
	{
		PGconn *other = try_first_connection(server, others[i]);

		if (PQstatus(other) == CONNECTION_OK)
		{
			PQfinish(preferred);
			return other;
		}
		PQfinish(other);
	}
	return preferred;
}

void
connect_server(Server *server, const CommonOptions *options, bool any_database)
{
	*server = (Server){.options = options};
	if (options->always_prompt)
		server->password = simple_prompt("Password: ", false);

	if (any_database && options->dbname == NULL && !getenv("PGDATABASE") && !getenv("PGSERVICE"))
		server->connection = connect_to_some_database(server);
	else
		server->connection = try_first_connection(server, NULL);

	if (PQstatus(server->connection) != CONNECTION_OK)
		fail(connection_error(server->connection),
			 PQconnectionNeedsPassword(server->connection) ?
				 "Give a password at the prompt, in ~/.pgpass or in PGPASSWORD." :
				 "Check that the server is running, and what -h, -p, -U and -d name.");
	PQsetNoticeProcessor(server->connection, ignore_notice, NULL);

	server->features = features_of_version(PQserverVersion(server->connection));
	if (!server->features.supported)
		fail(format("the server is older than PostgreSQL %d", OLDEST_SERVER_MAJOR),
			 "Use that version's vacuumdb.");
	warn_of_unknown_version(PQserverVersion(server->connection));
	read_server_facts(server);
}

void
read_server_facts(Server *server)
{
	Row row = first_row(
		require_query(server, "SELECT split_part(current_setting('server_version'), ' ', 1),"
							  " current_user, pg_backend_pid(), pg_is_in_recovery(),"
							  " current_setting('is_superuser')::bool,"
							  " pg_has_role('pg_read_all_stats', 'USAGE'),"
							  " has_function_privilege('pg_ls_dir(text)', 'EXECUTE'),"
							  " current_setting('block_size'),"
							  " current_setting('autovacuum_freeze_max_age'),"
							  " current_setting('autovacuum_multixact_freeze_max_age')"));

	server->version = printable(next_text(&row));
	server->role = next_text(&row);
	server->backend_pid = next_number(&row);
	server->is_standby = next_flag(&row);
	server->is_superuser = next_flag(&row);
	server->sees_all_sessions = next_flag(&row);
	server->may_list_files = next_flag(&row);
	server->block_size = next_number(&row);
	server->freeze_max_age = next_number(&row);
	server->multixact_freeze_max_age = next_number(&row);
	server->gaps = NULL;
	server->gap_count = 0;
}

/* When to give up on a connection, in the form of PQsocketPoll. */
static pg_usec_time_t
connection_deadline(PGconn *connection)
{
	PQconninfoOption *options = PQconninfo(connection);
	long seconds = 0;

	for (PQconninfoOption *each = options; each != NULL && each->keyword != NULL; each++)
		if (strcmp(each->keyword, "connect_timeout") == 0 && each->val != NULL)
			seconds = strtol(each->val, NULL, 10);
	PQconninfoFree(options);
	return seconds > 0 ? PQgetCurrentTimeUSec() + seconds * 1000000 : -1;
}

static const char *
finish_connecting(PGconn *connection)
{
	pg_usec_time_t deadline = connection_deadline(connection);
	PostgresPollingStatusType status = PGRES_POLLING_WRITING;

	while (status != PGRES_POLLING_OK && PQstatus(connection) != CONNECTION_BAD)
	{
		int ready = PQsocketPoll(PQsocket(connection), status == PGRES_POLLING_READING,
								 status == PGRES_POLLING_WRITING, deadline);

		if (ready == 0)
			return "the connection timed out";
		if (ready > 0 || errno != EINTR)
			status = PQconnectPoll(connection);
	}
	return PQstatus(connection) == CONNECTION_OK ? NULL : connection_error(connection);
}

static bool
converts_to_utf8(PGconn *connection)
{
	const char *encoding = PQparameterStatus(connection, "server_encoding");

	return encoding != NULL && strcmp(encoding, "SQL_ASCII") != 0 &&
		   strcmp(encoding, "MULE_INTERNAL") != 0;
}

/* Connects step by step, as only then can libpq be kept from printing a database's warnings. */
PGconn *
connect_database(Server *server, const char *database, const char **error)
{
	Parameters parameters = user_parameters(server);
	PGconn *connection;

	add_parameter(&parameters, "dbname", database);
	add_parameter(&parameters, "host", PQhost(server->connection));
	add_parameter(&parameters, "hostaddr", PQhostaddr(server->connection));
	add_parameter(&parameters, "port", PQport(server->connection));
	connection = PQconnectStartParams(parameters.keywords, parameters.values, true);
	PQsetNoticeProcessor(connection, ignore_notice, NULL);

	*error = finish_connecting(connection);
	if (*error == NULL && converts_to_utf8(connection) &&
		PQsetClientEncoding(connection, "UTF8") != 0)
		*error = connection_error(connection);
	if (*error == NULL)
		return connection;

	/* The host is the one that we have reached, so only the server's reason is news. */
	if (strstr(*error, "FATAL:  ") != NULL)
		*error = strstr(*error, "FATAL:  ") + strlen("FATAL:  ");
	PQfinish(connection);
	return NULL;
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
