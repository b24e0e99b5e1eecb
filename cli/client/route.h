/*
 * route.h
 *	  The way back to the server that a run's first connection reached.
 */
#ifndef UPKEEP_CLIENT_ROUTE_H
#define UPKEEP_CLIENT_ROUTE_H

#include "pqexpbuffer.h"

#include "client/connection.h"
#include "client/options.h"

#define DEFAULT_CONNECT_SECONDS 10

/* In the names below, "entry" is the database of the first connection. */
typedef struct Route
{
	char *parameters; /* a connection string for that one address, without a database */
	char *server_started;
	char *entry_alias; /* the name that led there, which may be a pool's */
	char *entry_name;
	Oid entry_oid;
	int connect_timeout; /* in seconds, or 0 for none */
	bool has_pooler;
	bool seeks_primary; /* the user asked for whichever host takes writes */
} Route;

extern Route make_route(PGconn *first, const Identity *identity);
extern void free_route(Route *route);

/* Returns the moment at which an attempt to connect that begins now must be given up. */
extern double connection_deadline(int connect_timeout);
extern int read_connect_timeout(PGconn *connection);

/* The name to connect with.  For the entry database, that may be the name of a pool. */
extern const char *database_alias(const Route *route, const char *database);

/*
 * dial_route only connects.  follow_route also proves that it reached the route's
 * server and this database, by its name and, unless that is InvalidOid, its OID.
 */
extern Dialed dial_route(const Route *route, const char *database, double until);
extern Dialed follow_route(const Route *route, const char *database, Oid oid, double until,
						   int *pid);

/* Returns the user's options, narrowed so that they lead only where the first connection went. */
extern const CommonOptions *pin_options(const CommonOptions *options, PGconn *first);

/*
 * The first turns the value of --dbname into a connection string, which is empty for a plain
 * name.  What the second appends replaces any earlier value, even if it is empty.
 */
extern PQExpBuffer as_connection_string(const char *dbname);
extern void append_option(PQExpBuffer out, const char *keyword, const char *value);

/* An option that is not set has an empty value. */
extern const char *option_value(const PQconninfoOption *options, const char *keyword);

#endif
