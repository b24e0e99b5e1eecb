/*
 * connection.c
 *	  Makes a connection, learns where it leads, and exchanges statements over it.
 *
 * A direct connection leads to one backend for life.  A pooler may give each
 * transaction to another server, so there every statement goes behind a guard:
 * a query that fails unless it runs where the connection first led.
 */
#include "postgres_fe.h"

#include <poll.h>
#include <sys/socket.h>

#include "common/logging.h"
#include "libpq-events.h"

#include "common/compat.h"
#include "common/connection.h"
#include "common/quote.h"
#include "common/scratch.h"
#include "common/units.h"

#define SQLSTATE_UNDEFINED_DATABASE "3D000"
#define SQLSTATE_INSUFFICIENT_PRIVILEGE "42501"
#define SQLSTATE_TOO_MANY_CONNECTIONS "53300"
#define SQLSTATE_LENGTH 5
#define SQLSTATE_CHARACTERS "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The server quotes this in its error, in whatever language it speaks. */
#define GUARD_MARK "pg_upkeep has reached another server or database than before"

/* These run under the user's search_path, and in a time zone and date style of any kind. */
#define SERVER_STARTED "EXTRACT(epoch FROM pg_catalog.pg_postmaster_start_time())"
#define THIS_DATABASE                                                                              \
	"(SELECT oid FROM pg_catalog.pg_database"                                                      \
	" WHERE datname OPERATOR(pg_catalog.=) pg_catalog.current_database())"

#define READ_AGAIN_SECONDS 0.05
#define SPARE_BYTES (1024 * 1024)

/* Only catalogs are read, and the rare lock on one of those must not hang us. */
static const char query_settings[] = "SET LOCAL statement_timeout = 0;"
									 "SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY;"
									 "SET LOCAL lock_timeout = '1s';"
									 "SET LOCAL search_path = pg_catalog, pg_temp;"
									 "SET LOCAL jit = off;"
									 "SET LOCAL max_parallel_workers_per_gather = 0;";

/* libpq has no error code for lack of memory.  We never set a locale, so its words are English. */
void
exit_if_out_of_memory(const char *libpq_message)
{
	if (strstr(libpq_message, "out of memory") != NULL ||
		strstr(libpq_message, "allocate memory") != NULL ||
		strstr(libpq_message, "allocation failure") != NULL)
		out_of_memory();
}

/* The length of a line without its full stop.  The caller ends the sentence. */
static int
sentence_length(const char *text)
{
	int length = (int) strcspn(text, "\n");

	return length - (length > 0 && text[length - 1] == '.');
}

/*
 * One line, with the server's detail and hint.  libpq indents its own advice on
 * a new line, and starts another for each address that it tried.
 */
static const char *
first_complaint(const char *message)
{
	PQExpBuffer out = scratch_buffer();

	appendPQExpBuffer(out, "%.*s", sentence_length(message), message);
	for (const char *line = strchr(message, '\n'); line != NULL; line = strchr(line, '\n'))
	{
		line++;
		if (strncmp(line, "DETAIL:  ", 9) == 0)
			appendPQExpBuffer(out, ". Detail: %.*s", sentence_length(line + 9), line + 9);
		else if (strncmp(line, "HINT:  ", 7) == 0)
			appendPQExpBuffer(out, ". Hint: %.*s", sentence_length(line + 7), line + 7);
		else if (*line == '\0' || *line == '\t' || strncmp(line, "connection to ", 14) == 0 ||
				 strncmp(line, "LOCATION:  ", 11) == 0)
			break;
		else
			appendPQExpBuffer(out, "\n%.*s", sentence_length(line), line);
	}
	return printable(out->data);
}

const char *
connection_error(const PGconn *connection)
{
	return first_complaint(PQerrorMessage(connection));
}

Dialed
refuse_connection(PGconn *connection, Obstacle obstacle, const char *error)
{
	PQfinish(connection);
	return (Dialed){NULL, obstacle, error};
}

static Dialed
refuse_after_wait(PGconn *connection, WaitResult wait)
{
	if (wait == WAIT_TIMED_OUT)
		return refuse_connection(connection, OBSTACLE_SILENCE, "the connection timed out");
	return refuse_connection(connection, OBSTACLE_OTHER, "the wait for it was cut short");
}

/* A verbose message, as in "FATAL:  53300: too many ...", is libpq's only way to give the code. */
static const char *
find_sqlstate(const char *message)
{
	while ((message = strstr(message, ":  ")) != NULL)
	{
		message += strlen(":  ");
		if (strspn(message, SQLSTATE_CHARACTERS) == SQLSTATE_LENGTH &&
			strncmp(message + SQLSTATE_LENGTH, ": ", 2) == 0)
			return message;
	}
	return NULL;
}

/* These classes are for lack of resources, errors of the system, and internal errors. */
static Obstacle
fault_or_other(const char *sqlstate)
{
	static const char *const classes[] = {"53", "58", "XX"};

	for (int i = 0; i < lengthof(classes) && sqlstate != NULL; i++)
		if (strncmp(sqlstate, classes[i], strlen(classes[i])) == 0)
			return OBSTACLE_FAULT;
	return OBSTACLE_OTHER;
}

/* The host is one that we have reached before, so only the server's reason is news. */
static Dialed
explain_refusal(PGconn *connection)
{
	const char *sqlstate = find_sqlstate(PQerrorMessage(connection));
	const char *reason;

	/* The postmaster says this without a code, and the memory that it may lack is not ours. */
	if (strstr(PQerrorMessage(connection), "could not fork") != NULL)
		return refuse_connection(connection, OBSTACLE_NO_ROOM, connection_error(connection));
	if (sqlstate == NULL)
	{
		exit_if_out_of_memory(PQerrorMessage(connection));
		return refuse_connection(connection, OBSTACLE_OTHER, connection_error(connection));
	}

	reason = first_complaint(sqlstate + SQLSTATE_LENGTH + strlen(": "));
	if (strncmp(sqlstate, SQLSTATE_UNDEFINED_DATABASE, SQLSTATE_LENGTH) == 0)
		return refuse_connection(connection, OBSTACLE_NO_DATABASE, reason);

	/* PgBouncer has one code for all that it refuses. */
	if (strncmp(sqlstate, SQLSTATE_TOO_MANY_CONNECTIONS, SQLSTATE_LENGTH) == 0 ||
		strstr(reason, "no more connections allowed") != NULL)
		return refuse_connection(connection, OBSTACLE_NO_ROOM, reason);
	return refuse_connection(connection, fault_or_other(sqlstate), reason);
}

static void
ignore_notice(void *argument, const char *message)
{
}

static WaitResult
await_step(int socket, PostgresPollingStatusType step, double until)
{
	return await_socket(socket, step == PGRES_POLLING_READING ? POLLIN : POLLOUT, until);
}

Dialed
dial(const char *connection_string, double until)
{
	PGconn *connection = must_have(PQconnectStart(connection_string));
	PostgresPollingStatusType step = PGRES_POLLING_WRITING;

	PQsetNoticeProcessor(connection, ignore_notice, NULL);
	PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
	while (step != PGRES_POLLING_OK && PQstatus(connection) != CONNECTION_BAD)
	{
		WaitResult wait = await_step(PQsocket(connection), step, until);

		if (wait != WAIT_READY)
			return refuse_after_wait(connection, wait);
		step = PQconnectPoll(connection);
	}
	if (PQstatus(connection) != CONNECTION_OK)
		return explain_refusal(connection);
	PQsetErrorVerbosity(connection, PQERRORS_DEFAULT);
	return (Dialed){.connection = connection};
}

/* The guard lives as long as its connection, whoever closes that. */
static int
own_guard(PGEventId event, void *details, void *argument)
{
	if (event == PGEVT_CONNDESTROY)
		pg_free(PQinstanceData(((PGEventConnDestroy *) details)->conn, own_guard));
	return true;
}

static void
attach_guard(PGconn *connection, const Identity *identity)
{
	const char *guard = format("SELECT CAST(CASE WHEN " SERVER_STARTED " OPERATOR(pg_catalog.=) %s"
							   " AND " THIS_DATABASE " OPERATOR(pg_catalog.=) '%u'"
							   " THEN '0' ELSE '" GUARD_MARK "' END AS integer)",
							   sql_bytes(identity->server_started), identity->database);

	if (!PQregisterEventProc(connection, own_guard, "guard", NULL))
		out_of_memory();
	PQsetInstanceData(connection, own_guard, pg_strdup(guard));
}

static const char *
guard_statement(const PGconn *connection)
{
	return PQinstanceData(connection, own_guard);
}

bool
goes_through_pooler(const PGconn *connection)
{
	return guard_statement(connection) != NULL;
}

bool
is_guard_failure(const PGresult *result)
{
	const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);

	return message != NULL && strstr(message, GUARD_MARK) != NULL;
}

static WaitResult
ask_identity(PGconn *connection, const char *start_time, double until, PGresult **reply)
{
	WaitResult wait;

	*reply = NULL;
	send_query(connection, format("SELECT %s, " THIS_DATABASE ", pg_catalog.current_database(),"
								  " pg_catalog.pg_backend_pid()",
								  start_time));
	wait = await_reply(connection, reply, until);
	scratch_result(*reply);
	return wait;
}

static bool
was_denied(const PGresult *reply)
{
	const char *sqlstate = PQresultErrorField(reply, PG_DIAG_SQLSTATE);

	return sqlstate != NULL && strcmp(sqlstate, SQLSTATE_INSUFFICIENT_PRIVILEGE) == 0;
}

/* The address has to do for a direct connection.  A pooler's says nothing about the server. */
static Dialed
do_without_start_time(PGconn *connection, bool is_pooled)
{
	static bool has_warned;

	if (is_pooled)
		return refuse_connection(connection, OBSTACLE_OTHER,
								 "behind a pooler, this role needs EXECUTE on "
								 "pg_postmaster_start_time() to tell one server from another");
	if (!has_warned)
		pg_log_warning("this role may not call pg_postmaster_start_time(), so another server at "
					   "the same address would go unnoticed");
	has_warned = true;
	return (Dialed){.connection = connection};
}

/* A pooler lets a client in at once, so it is this first query that waits if the pool is full. */
Dialed
identify(PGconn *connection, double until, Identity *identity)
{
	PGresult *reply;
	WaitResult wait;
	bool is_pooled;

	PQsetNoticeProcessor(connection, ignore_notice, NULL);
	PQsetnonblocking(connection, true);
	wait = ask_identity(connection, SERVER_STARTED, until, &reply);
	if (wait == WAIT_READY && was_denied(reply))
		wait = ask_identity(connection, "''", until, &reply);
	if (wait != WAIT_READY)
		return refuse_after_wait(connection, wait);
	if (!has_succeeded(reply) || PQntuples(reply) != 1)
		return refuse_connection(connection,
								 fault_or_other(PQresultErrorField(reply, PG_DIAG_SQLSTATE)),
								 connection_error(connection));

	*identity = (Identity){
		.server_started = PQgetvalue(reply, 0, 0),
		.database = atooid(PQgetvalue(reply, 0, 1)),
		.database_name = PQgetvalue(reply, 0, 2),
		.pid = (int) strtol(PQgetvalue(reply, 0, 3), NULL, 10),
	};

	/* A pooler makes up the process ID that it tells libpq. */
	is_pooled = identity->pid != PQbackendPID(connection);
	if (identity->server_started[0] == '\0')
		return do_without_start_time(connection, is_pooled);
	if (is_pooled)
		attach_guard(connection, identity);
	return (Dialed){.connection = connection};
}

void
hang_up(PGconn *connection)
{
	if (PQsocket(connection) >= 0)
		shutdown(PQsocket(connection), SHUT_RDWR);
	while (PQconsumeInput(connection))
		continue;
}

static bool
finish_sending(PGconn *connection, bool was_queued)
{
	int unsent = was_queued ? PQflush(connection) : -1;

	while (unsent > 0 &&
		   await_socket(PQsocket(connection), POLLIN | POLLOUT, FOREVER) == WAIT_READY)
		unsent = PQconsumeInput(connection) ? PQflush(connection) : -1;
	if (unsent == 0)
		return true;
	exit_if_out_of_memory(PQerrorMessage(connection));
	hang_up(connection);
	return false;
}

bool
send_unguarded(PGconn *connection, const char *sql)
{
	return finish_sending(connection, PQsendQuery(connection, sql));
}

/* Nothing is left in the session, where a pooler would hand it to somebody's application. */
bool
send_query(PGconn *connection, const char *sql)
{
	bool has_timeout = features_of_version(PQserverVersion(connection)).transaction_timeout;
	const char *guard = guard_statement(connection);

	return send_unguarded(connection,
						  format("%s%s%s%s", query_settings,
								 has_timeout ? "SET LOCAL transaction_timeout = 0;" : "",
								 guard != NULL ? format("%s;", guard) : "", sql));
}

/*
 * VACUUM cannot share a transaction with its guard.  But a pooler stays with one
 * backend until the end of a pipeline, and a backend that meets an error skips
 * the rest of it.
 */
bool
send_statement(PGconn *connection, const char *sql)
{
	const char *steps[] = {"BEGIN ISOLATION LEVEL READ COMMITTED", guard_statement(connection),
						   "COMMIT", sql};
	bool is_queued;

	if (!goes_through_pooler(connection))
		return send_unguarded(connection, sql);
	is_queued = PQenterPipelineMode(connection);
	for (int i = 0; i < lengthof(steps) && is_queued; i++)
		is_queued = PQsendQueryParams(connection, steps[i], 0, NULL, NULL, NULL, NULL, 0);
	return finish_sending(connection, is_queued && PQpipelineSync(connection));
}

bool
has_succeeded(const PGresult *reply)
{
	return PQresultStatus(reply) == PGRES_TUPLES_OK || PQresultStatus(reply) == PGRES_COMMAND_OK;
}

static void
keep_result(PGresult **reply, PGresult *result)
{
	if (*reply != NULL && !has_succeeded(*reply))
	{
		PQclear(result);
		return;
	}
	if (PQresultErrorField(result, PG_DIAG_SQLSTATE) == NULL)
		exit_if_out_of_memory(PQresultErrorMessage(result));
	PQclear(*reply);
	*reply = result;
}

/*
 * libpq drops a warning that it has no memory for, and a warning is all that
 * tells of a skipped table.  malloc may also set errno on its way to success.
 */
static bool
has_result_ready(PGconn *connection)
{
	bool is_ready;

	errno = 0;
	is_ready = !PQisBusy(connection);
	if (errno == ENOMEM)
		pg_free(pg_malloc(SPARE_BYTES));
	return is_ready;
}

bool
collect_reply(PGconn *connection, PGresult **reply)
{
	if (!PQconsumeInput(connection) && PQstatus(connection) == CONNECTION_OK)
	{
		exit_if_out_of_memory(PQerrorMessage(connection));
		hang_up(connection);
	}
	for (;;)
	{
		PGresult *result;

		if (!has_result_ready(connection))
			return false;
		result = PQgetResult(connection);
		if (PQresultStatus(result) == PGRES_PIPELINE_SYNC)
		{
			PQclear(result);
			PQexitPipelineMode(connection);
			break;
		}
		if (result != NULL)
			keep_result(reply, result);
		else if (PQpipelineStatus(connection) == PQ_PIPELINE_OFF ||
				 PQstatus(connection) != CONNECTION_OK)
			break;
	}

	/* What succeeded before a connection broke may have been no more than the guard. */
	if (*reply == NULL || (PQstatus(connection) != CONNECTION_OK && has_succeeded(*reply)))
		keep_result(reply, must_have(PQmakeEmptyPGresult(connection, PGRES_FATAL_ERROR)));
	if (is_guard_failure(*reply) || PQtransactionStatus(connection) == PQTRANS_INERROR)
		hang_up(connection);
	return true;
}

/* The end of a long TLS record can stay in the library's buffer, where poll does not see it. */
WaitResult
await_reply(PGconn *connection, PGresult **reply, double until)
{
	while (!collect_reply(connection, reply))
	{
		double now = clock_seconds();

		if (until != FOREVER && now >= until)
			return WAIT_TIMED_OUT;
		if (await_socket(PQsocket(connection), POLLIN, now + READ_AGAIN_SECONDS) == WAIT_STOPPED)
			return WAIT_STOPPED;
	}
	return WAIT_READY;
}

/* The request goes to the very address of the connection, with its secret key. */
const char *
cancel_statement(PGconn *connection, double until)
{
	PGcancelConn *request = must_have(PQcancelCreate(connection));
	PostgresPollingStatusType step =
		PQcancelStart(request) ? PGRES_POLLING_WRITING : PGRES_POLLING_FAILED;
	const char *error = NULL;

	while (step != PGRES_POLLING_OK && error == NULL)
	{
		if (step == PGRES_POLLING_FAILED)
			error = first_complaint(PQcancelErrorMessage(request));
		else if (await_step(PQcancelSocket(request), step, until) != WAIT_READY)
			error = "the server did not answer";
		else
			step = PQcancelPoll(request);
	}
	PQcancelFinish(request);
	return error;
}
