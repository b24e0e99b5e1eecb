/*
 * query.h
 *	  Runs statements and reads their rows.  Results are scratch memory.
 */
#ifndef UPKEEP_QUERY_H
#define UPKEEP_QUERY_H

#include "common/server.h"

/* A position in a result.  Each next_ function reads a column and moves to the next. */
typedef struct Row
{
	const PGresult *result;
	int number;
	int column;
} Row;

/*
 * These return NULL on failure, and set a printable error.  The first takes
 * exactly one statement, and runs it under the session's own settings.
 */
extern PGresult *run_statement(const Server *server, PGconn *connection, const char *sql,
							   const char **error);
extern PGresult *run_query(const Server *server, PGconn *connection, const char *sql,
						   const char **error);

/* On the cluster's connection.  Exits on failure. */
extern PGresult *require_query(const Server *server, const char *sql);

extern void echo_statement(const Server *server, const char *sql);
extern const char *result_error(const PGresult *result, PGconn *connection);

/* A NULL result has no rows. */
#define for_each_row(row, rows)                                                                    \
	for (Row row = first_row(rows); row.number < PQntuples(row.result);                            \
		 row.number++, row.column = 0)

/* SQL's null gives NULL, UNKNOWN or false. */
extern Row first_row(const PGresult *result);
extern const char *next_text(Row *row);
extern int64 next_number(Row *row);
extern double next_real(Row *row);
extern bool next_flag(Row *row);

#endif
