/*
 * route.c
 *	  Leads each later connection to the server that the first one reached, and
 *	  proves that it got there.
 *
 * The same address does not suffice.  A pooler chooses a server by the name of
 * the database, and a load balancer or a failover puts another behind an address.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/route.h"

const char *
option_value(const PQconninfoOption *options, const char *keyword)
{
	for (; options->keyword != NULL; options++)
		if (strcmp(options->keyword, keyword) == 0 && options->val != NULL)
			return options->val;
	return "";
}

void
append_option(PQExpBuffer out, const char *keyword, const char *value)
{
	appendPQExpBuffer(out, " %s=%s", keyword, conninfo_value(value));
}

static void
append_options(PQExpBuffer out, const PQconninfoOption *options)
{
	for (; options->keyword != NULL; options++)
		if (options->val != NULL)
			append_option(out, options->keyword, options->val);
}

int
read_connect_timeout(PGconn *connection)
{
	PQconninfoOption *options = must_have(PQconninfo(connection));
	long seconds = strtol(option_value(options, "connect_timeout"), NULL, 10);

	PQconninfoFree(options);
	return Max(seconds, 0);
}

double
connection_deadline(int connect_timeout)
{
	return connect_timeout > 0 ? clock_seconds() + connect_timeout : FOREVER;
}

/*
 * The route keeps the values that libpq really used, so a later change to a service
 * file does not matter.  target_session_attrs is reset: it has chosen the host, and
 * could now only reject a database whose transactions are read-only by default.
 */
Route
make_route(PGconn *first, const Identity *identity)
{
	PQconninfoOption *options = must_have(PQconninfo(first));
	const char *wanted = option_value(options, "target_session_attrs");
	PQExpBuffer parameters = scratch_buffer();
	Route route = {
		.server_started = pg_strdup(identity->server_started),
		.entry_alias = pg_strdup(PQdb(first)),
		.entry_name = pg_strdup(identity->database_name),
		.entry_oid = identity->database,
		.connect_timeout = read_connect_timeout(first),
		.has_pooler = goes_through_pooler(first),
		.seeks_primary = strcmp(wanted, "primary") == 0 || strcmp(wanted, "read-write") == 0,
	};

	append_options(parameters, options);
	append_option(parameters, "host", PQhost(first));
	append_option(parameters, "hostaddr", PQhostaddr(first));
	append_option(parameters, "port", PQport(first));
	append_option(parameters, "target_session_attrs", "any");
	route.parameters = pg_strdup(parameters->data);
	PQconninfoFree(options);
	return route;
}

void
free_route(Route *route)
{
	pg_free(route->parameters);
	pg_free(route->server_started);
	pg_free(route->entry_alias);
	pg_free(route->entry_name);
	*route = (Route){0};
}

const char *
database_alias(const Route *route, const char *database)
{
	return strcmp(database, route->entry_name) == 0 ? route->entry_alias : database;
}

Dialed
dial_route(const Route *route, const char *database, double until)
{
	Assert(route->parameters != NULL);
	return dial(
		format("%s dbname=%s", route->parameters, conninfo_value(database_alias(route, database))),
		until);
}

/*
 * The role may be allowed to read the start time in one database and not in the
 * next.  A start time that is hidden is not compared.
 */
static bool
is_another_server(const char *started, const char *other_started)
{
	return started[0] != '\0' && other_started[0] != '\0' && strcmp(started, other_started) != 0;
}

/* Returns NULL if the connection leads to the right server and database, or else what is wrong. */
static const char *
check_place(const Route *route, const char *database, Oid oid, const Identity *found)
{
	const char *way = route->has_pooler ?
						  format("pool %s", shown_identifier(database_alias(route, database))) :
						  "its address";

	if (strcmp(database, route->entry_name) == 0 && !OidIsValid(oid))
		oid = route->entry_oid;
	if (is_another_server(found->server_started, route->server_started))
		return format("%s leads to another server than this run began on, or that has restarted",
					  way);
	if (strcmp(found->database_name, database) != 0)
		return format("%s leads to database %s", way, shown_identifier(found->database_name));
	if (OidIsValid(oid) && found->database != oid)
		return "another database has taken its name";
	return NULL;
}

Dialed
follow_route(const Route *route, const char *database, Oid oid, double until, int *pid)
{
	Dialed dialed = dial_route(route, database, until);
	Identity identity;
	const char *error;

	if (dialed.connection != NULL)
		dialed = identify(dialed.connection, until, &identity);
	if (dialed.obstacle == OBSTACLE_SILENCE && route->has_pooler)
		return (Dialed){NULL, OBSTACLE_NO_ROOM, "the pool has no connection free"};
	if (dialed.connection == NULL)
		return dialed;
	if (goes_through_pooler(dialed.connection) && route->server_started[0] == '\0')
		return refuse_connection(dialed.connection, OBSTACLE_WRONG_PLACE,
								 "a pooler now answers at the server's address");
	if ((error = check_place(route, database, oid, &identity)) != NULL)
		return refuse_connection(dialed.connection, OBSTACLE_WRONG_PLACE, error);
	*pid = identity.pid;
	return dialed;
}

PQExpBuffer
as_connection_string(const char *dbname)
{
	PQExpBuffer out = scratch_buffer();
	char *error = NULL;
	PQconninfoOption *given = dbname != NULL ? PQconninfoParse(dbname, &error) : NULL;

	if (given != NULL)
		append_options(out, given);
	else if (dbname != NULL)
		exit_if_out_of_memory(must_have(error));
	PQconninfoFree(given);
	PQfreemem(error);
	return out;
}

/*
 * The pinned options name the database too.  The commands differ in which database
 * they try first, and behind a pooler another database may be on another server.
 */
const CommonOptions *
pin_options(const CommonOptions *options, PGconn *first)
{
	PQconninfoOption *used = must_have(PQconninfo(first));
	const char *addresses = option_value(used, "hostaddr");
	bool is_random = strcmp(option_value(used, "load_balance_hosts"), "random") == 0;
	bool had_choice = is_random || strchr(option_value(used, "host"), ',') != NULL ||
					  strchr(addresses, ',') != NULL;
	bool needs_address = addresses[0] != '\0' || (is_random && PQhostaddr(first)[0] != '\0');
	CommonOptions *pinned;
	PQExpBuffer string;

	PQconninfoFree(used);
	if (!had_choice && (options->dbname != NULL || !goes_through_pooler(first)))
		return options;

	pinned = memcpy(scratch_zeroed(sizeof(CommonOptions)), options, sizeof(CommonOptions));
	string = as_connection_string(options->dbname);
	append_option(string, "dbname", PQdb(first));
	if (had_choice)
	{
		pinned->host = pinned->port = NULL;
		append_option(string, "host", PQhost(first));
		append_option(string, "port", PQport(first));
		if (needs_address)
			append_option(string, "hostaddr", PQhostaddr(first));
	}
	pinned->dbname = string->data;
	return pinned;
}
