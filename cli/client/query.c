/*
 * query.c
 *	  Runs statements and waits for their results.
 */
#include "postgres_fe.h"

#include "base/fail.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "client/encoding.h"
#include "client/query.h"

typedef bool (*Sender)(PGconn *connection, const char *sql);

void
echo_statement(const Server *server, const char *sql)
{
	if (server->options->echo)
		fprintf(stderr, "%s\n", printable(sql));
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

/* The error includes its context, because that is where VACUUM names an unreadable block. */
const char *
result_error(const PGresult *result, PGconn *connection)
{
	const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
	const char *context = PQresultErrorField(result, PG_DIAG_CONTEXT);
	PQExpBuffer text;

	if (message == NULL)
		return connection_error(connection);
	if (is_guard_failure(result))
		return "its pool now leads to another server or database, or the server has restarted";
	text = scratch_buffer();
	appendPQExpBufferStr(text, message);
	if (context != NULL)
		appendPQExpBuffer(text, " (%.*s)", (int) strcspn(context, "\n"), context);
	append_advice(text, "Detail", PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL));
	append_advice(text, "Hint", PQresultErrorField(result, PG_DIAG_MESSAGE_HINT));
	return printable(decode_text(NULL, connection, text->data));
}

static PGresult *
execute(Sender send, PGconn *connection, const char *sql, const char **error)
{
	PGresult *reply = NULL;
	WaitResult wait;

	send(connection, sql);
	wait = await_reply(connection, &reply, FOREVER);
	scratch_result(reply);
	if (wait != WAIT_READY)
	{
		hang_up(connection);
		*error = "the wait for the server was cut short";
	}
	else if (!has_succeeded(reply))
		*error = result_error(reply, connection);
	else
		return reply;
	return NULL;
}

/*
 * The cluster's connection may idle for hours, until a timeout or a firewall ends
 * it, so a statement on it gets a second try.  Opening it again changes nothing
 * that we know of the server, which is why a const Server is accepted here.
 */
static PGresult *
run(Sender send, const Server *server, PGconn *connection, const char *sql, const char **error)
{
	PGresult *result = NULL;

	echo_statement(server, sql);
	if (connection != server->connection)
		return execute(send, connection, sql, error);
	for (int tries = 0; tries < 2; tries++)
	{
		if ((connection = cluster_connection(unconstify(Server *, server), error)) == NULL)
			break;
		result = execute(send, connection, sql, error);
		if (PQstatus(connection) == CONNECTION_OK)
			break;
	}
	return result;
}

PGresult *
run_statement(const Server *server, PGconn *connection, const char *sql, const char **error)
{
	return run(send_statement, server, connection, sql, error);
}

PGresult *
run_query(const Server *server, PGconn *connection, const char *sql, const char **error)
{
	return run(send_query, server, connection, sql, error);
}

PGresult *
require_query(const Server *server, const char *sql)
{
	const char *error = NULL;
	PGresult *result = run_query(server, server->connection, sql, &error);

	if (result == NULL)
		fail(format(STATE_ERROR, error), STATE_HINT);
	return result;
}
