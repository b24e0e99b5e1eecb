/*
 * query.c
 *	  Runs statements and reads their rows.
 *
 * A query brings its settings along in its own transaction.  Nothing is left in
 * the session, where a pooler would hand it to somebody's application.
 */
#include "postgres_fe.h"

#include "common/query.h"
#include "common/quote.h"
#include "common/scratch.h"
#include "common/units.h"

/* Only catalogs are read, and the rare lock on one of those must not hang us. */
static const char query_settings[] = "SET LOCAL statement_timeout = 0;"
									 "SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY;"
									 "SET LOCAL lock_timeout = '1s';"
									 "SET LOCAL search_path = pg_catalog, pg_temp;"
									 "SET LOCAL jit = off;"
									 "SET LOCAL max_parallel_workers_per_gather = 0;";

void
echo_statement(const Server *server, const char *sql)
{
	if (server->options->echo)
		fprintf(stderr, "%s\n", printable(sql));
}

/* libpq indents its advice on a new line, and starts another for each address that it tried. */
const char *
connection_error(const PGconn *connection)
{
	const char *message = PQerrorMessage(connection);
	size_t length = 0;

	for (; message[length] != '\0'; length++)
	{
		const char *next = message + length + 1;

		if (message[length] == '\n' &&
			(*next == '\0' || *next == '\t' || strncmp(next, "connection to ", 14) == 0 ||
			 strncmp(next, "DETAIL:", 7) == 0 || strncmp(next, "HINT:", 5) == 0))
			break;
	}
	return printable(format("%.*s", (int) length, message));
}

static void
append_advice(PQExpBuffer text, const char *label, const char *advice)
{
	int length;

	if (advice == NULL)
		return;
	length = (int) strlen(advice);

	/* The caller ends the sentence. */
	if (length > 0 && advice[length - 1] == '.')
		length--;
	appendPQExpBuffer(text, ". %s: ", label);
	for (int i = 0; i < length; i++)
		appendPQExpBufferChar(text, advice[i] == '\n' ? ' ' : advice[i]);
}

/* The context is where VACUUM names the block that it could not read. */
const char *
result_error(const PGresult *result, const PGconn *connection)
{
	const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
	const char *context = PQresultErrorField(result, PG_DIAG_CONTEXT);
	PQExpBuffer text;

	if (message == NULL)
		return connection_error(connection);
	text = scratch_buffer();
	appendPQExpBufferStr(text, message);
	if (context != NULL)
		appendPQExpBuffer(text, " (%.*s)", (int) strcspn(context, "\n"), context);
	append_advice(text, "Detail", PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL));
	append_advice(text, "Hint", PQresultErrorField(result, PG_DIAG_MESSAGE_HINT));
	return printable(text->data);
}

static PGresult *
execute(PGconn *connection, const char *sql, const char **error)
{
	PGresult *result = scratch_result(PQexec(connection, sql));

	if (PQresultStatus(result) == PGRES_TUPLES_OK || PQresultStatus(result) == PGRES_COMMAND_OK)
		return result;
	*error = result_error(result, connection);
	return NULL;
}

PGresult *
run_statement(const Server *server, PGconn *connection, const char *sql, const char **error)
{
	echo_statement(server, sql);
	return execute(connection, sql, error);
}

PGresult *
run_query(const Server *server, PGconn *connection, const char *sql, const char **error)
{
	const char *whole = format(
		"%s%s%s", query_settings,
		server->features.transaction_timeout ? "SET LOCAL transaction_timeout = 0;" : "", sql);
	PGresult *result;

	echo_statement(server, sql);
	result = execute(connection, whole, error);

	/* The cluster's connection idles for hours, and a timeout or a firewall may end it. */
	if (result == NULL && connection == server->connection && PQstatus(connection) != CONNECTION_OK)
	{
		PQreset(connection);
		if (PQstatus(connection) == CONNECTION_OK)
			result = execute(connection, whole, error);
	}
	return result;
}

PGresult *
require_query(const Server *server, const char *sql)
{
	const char *error = NULL;
	PGresult *result = run_query(server, server->connection, sql, &error);

	if (result == NULL)
		fail(format("could not read the server's state: %s", error),
			 "The server's log may say more, and --echo shows the query.");
	return result;
}

Row
first_row(const PGresult *result)
{
	return (Row){.result = result};
}

const char *
next_text(Row *row)
{
	int column = row->column++;

	if (PQgetisnull(row->result, row->number, column))
		return NULL;
	return PQgetvalue(row->result, row->number, column);
}

int64
next_number(Row *row)
{
	const char *text = next_text(row);

	return text != NULL ? strtoi64(text, NULL, 10) : UNKNOWN;
}

double
next_real(Row *row)
{
	const char *text = next_text(row);

	return text != NULL ? strtod(text, NULL) : UNKNOWN;
}

bool
next_flag(Row *row)
{
	const char *text = next_text(row);

	return text != NULL && text[0] == 't';
}
