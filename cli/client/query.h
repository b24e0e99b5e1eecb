/*
 * query.h
 *	  Runs statements and waits for their results.  Results are scratch memory.
 */
#ifndef UPKEEP_CLIENT_QUERY_H
#define UPKEEP_CLIENT_QUERY_H

#include "client/server.h"

/* What a command says when a query fails that it cannot do without. */
#define STATE_ERROR "could not read the server's state: %s"
#define STATE_HINT "The server's log may say more, and --echo shows the query."

/*
 * These return NULL on failure, and set a printable error.  They run their SQL as
 * send_statement and send_query do.
 */
extern PGresult *run_statement(const Server *server, PGconn *connection, const char *sql,
							   const char **error);
extern PGresult *run_query(const Server *server, PGconn *connection, const char *sql,
						   const char **error);

/* Runs a query on the cluster's connection, and exits on failure. */
extern PGresult *require_query(const Server *server, const char *sql);

extern void echo_statement(const Server *server, const char *sql);
extern const char *result_error(const PGresult *result, PGconn *connection);

#endif
