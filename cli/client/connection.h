/*
 * connection.h
 *	  One connection: making it, learning where it leads, and exchanging a
 *	  statement over it.  Every wait here goes through wait.h.
 *
 * route.c decides where connections go, and server.c when they are made.
 * query.c and run/job.c send the statements.
 */
#ifndef UPKEEP_CLIENT_CONNECTION_H
#define UPKEEP_CLIENT_CONNECTION_H

#include "libpq-fe.h"

#include "base/wait.h"

/* PgBouncer refuses a client with these words when it has too many. */
#define PGBOUNCER_IS_FULL "no more connections allowed"

typedef enum Obstacle
{
	OBSTACLE_NONE,
	OBSTACLE_NO_ROOM,	  /* a connection limit, or a full pool */
	OBSTACLE_SILENCE,	  /* no answer in time */
	OBSTACLE_WRONG_PLACE, /* another server or database answered */
	OBSTACLE_NO_DATABASE, /* none has that name */
	OBSTACLE_FAULT,		  /* the server met damage, or lacked a file or memory */
	OBSTACLE_OTHER
} Obstacle;

/* The result of an attempt to connect: a connection, or NULL and the reason. */
typedef struct Dialed
{
	PGconn *connection;
	Obstacle obstacle;
	const char *error; /* printable */
} Dialed;

/*
 * Where a connection leads.  A copy of a cluster has the same system identifier,
 * OIDs and names, but it did not start in the same microsecond.  The start
 * time is empty if the connection is direct and the role may not read it.
 */
typedef struct Identity
{
	const char *server_started; /* seconds since 1970, as the server wrote them */
	Oid database;
	const char *database_name;
	int pid;
} Identity;

extern Dialed dial(const char *connection_string, double until);

/* identify closes the connection if it fails, and refuse_connection always does. */
extern Dialed identify(PGconn *connection, double until, Identity *identity);
extern Dialed refuse_connection(PGconn *connection, Obstacle obstacle, const char *error);

/*
 * Through a pooler, each statement is preceded by a guard: a query that fails on
 * any other server or database.  identify must have been called for the connection.
 */
extern bool goes_through_pooler(const PGconn *connection);
extern bool is_guard_failure(const PGresult *result);

/*
 * All three return false on failure, and collect_reply then gives the error.
 * send_query runs its SQL under our own settings, in a read-only transaction.
 * send_statement takes exactly one statement, and runs it under the session's
 * settings.  Both run only on the server and database that identify found.
 * send_unguarded makes no such promise.
 */
extern bool send_query(PGconn *connection, const char *sql);
extern bool send_statement(PGconn *connection, const char *sql);
extern bool send_unguarded(PGconn *connection, const char *sql);

/*
 * Reads what has arrived, and returns whether that is all.  The reply starts as
 * NULL, and ends as the first error or else the last result.  The caller clears it.
 */
extern bool collect_reply(PGconn *connection, PGresult **reply);
extern WaitResult await_reply(PGconn *connection, PGresult **reply, double until);
extern bool has_succeeded(const PGresult *reply);
extern bool has_sqlstate(const PGresult *result, const char *sqlstate);
extern bool field_is(const PGresult *result, int field, const char *wanted);

/* Breaks a connection whose state we no longer know.  PQfinish is still to be called. */
extern void hang_up(PGconn *connection);

/* Returns NULL once the server has signalled the backend, or else a printable error. */
extern const char *cancel_statement(PGconn *connection, double until);

extern const char *connection_error(const PGconn *connection);
extern void exit_if_out_of_memory(const char *libpq_message);

#endif
