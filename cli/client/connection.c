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

#include "base/compat.h"
#include "base/fail.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/connection.h"

#define SQLSTATE_UNDEFINED_DATABASE "3D000"
#define SQLSTATE_INSUFFICIENT_PRIVILEGE "42501"
#define SQLSTATE_TOO_MANY_CONNECTIONS "53300"
#define SQLSTATE_LENGTH 5
#define SQLSTATE_CHARACTERS "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The server quotes this in its error, in whatever language it speaks. */
#define GUARD_MARK "pg_upkeep has reached another server or database than before"

/*
 * These expressions run under the user's settings, so they qualify every name, and
 * depend on neither the time zone nor the date style.
 */
#define SERVER_STARTED "EXTRACT(epoch FROM pg_catalog.pg_postmaster_start_time())"
#define THIS_DATABASE                                                                              \
	"(SELECT oid FROM pg_catalog.pg_database"                                                      \
	" WHERE datname OPERATOR(pg_catalog.=) pg_catalog.current_database())"

#define READ_AGAIN_SECONDS 0.05
#define SPARE_BYTES (1024 * 1024)

/*
 * The settings of each query.  It reads only catalogs, and a lock on one must not make us
 * hang.  Citus would hide its shards from pg_class.  Any role may change that setting,
 * and a server without Citus ignores it.
 */
static const char query_settings[] = "SET LOCAL statement_timeout = 0;"
									 "SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY;"
									 "SET LOCAL lock_timeout = '1s';"
									 "SET LOCAL search_path = pg_catalog, pg_temp;"
									 "SET LOCAL jit = off;"
									 "SET LOCAL citus.show_shards_for_app_name_prefixes = '*';"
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

/* Returns the length of a line without its full stop, because the caller ends the sentence. */
static int
sentence_length(const char *text)
{
	int length = (int) strcspn(text, "\n");

	return length - (length > 0 && text[length - 1] == '.');
}

/*
 * Reduces libpq's error text to its first error, with the server's detail and hint.
 * We stop at libpq's own advice, which is indented, and at its report on the next
 * address that it tried.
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

/*
 * libpq gives the SQLSTATE of a failed connection only inside a verbose message, as
 * in "FATAL:  53300: too many ...".
 */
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

/* These classes of SQLSTATE stand for lack of resources, system errors and internal errors. */
static Obstacle
fault_or_other(const char *sqlstate)
{
	static const char *const classes[] = {"53", "58", "XX"};

	for (int i = 0; i < lengthof(classes) && sqlstate != NULL; i++)
		if (strncmp(sqlstate, classes[i], strlen(classes[i])) == 0)
			return OBSTACLE_FAULT;
	return OBSTACLE_OTHER;
}

/* We have reached this host before, so the error leaves it out and gives the server's reason. */
static Dialed
explain_refusal(PGconn *connection)
{
	const char *sqlstate = find_sqlstate(PQerrorMessage(connection));
	const char *reason;

	/*
	 * The postmaster reports a failed fork without a SQLSTATE.  The message may
	 * mention memory, but that is the server's, so this test comes before
	 * exit_if_out_of_memory.
	 */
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

	/* PgBouncer uses one SQLSTATE for all refusals, so only its words show that it is full. */
	if (strncmp(sqlstate, SQLSTATE_TOO_MANY_CONNECTIONS, SQLSTATE_LENGTH) == 0 ||
		strstr(reason, PGBOUNCER_IS_FULL) != NULL)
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

/* This event procedure of libpq frees the guard's text when its connection is closed. */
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

bool
field_is(const PGresult *result, int field, const char *wanted)
{
	const char *value = PQresultErrorField(result, field);

	return value != NULL && strcmp(value, wanted) == 0;
}

bool
has_sqlstate(const PGresult *result, const char *sqlstate)
{
	return field_is(result, PG_DIAG_SQLSTATE, sqlstate);
}

/*
 * The role may not read the server's start time.  For a direct connection we then
 * trust the address.  A pooler's address says nothing about the server behind it,
 * so there we give up.
 */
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

	Assert(PQstatus(connection) == CONNECTION_OK && !goes_through_pooler(connection));
	PQsetNoticeProcessor(connection, ignore_notice, NULL);
	PQsetnonblocking(connection, true);
	wait = ask_identity(connection, SERVER_STARTED, until, &reply);
	if (wait == WAIT_READY && has_sqlstate(reply, SQLSTATE_INSUFFICIENT_PRIVILEGE))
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

/* All settings are local to the transaction, since a pooler may pass the session on to others. */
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
 * VACUUM cannot run in one transaction with the guard query.  So we send both in a
 * pipeline: a pooler stays with one backend until the pipeline ends, and a backend
 * that meets an error skips the rest of it.
 */
bool
send_statement(PGconn *connection, const char *sql)
{
	const char *steps[] = {"BEGIN ISOLATION LEVEL READ COMMITTED", guard_statement(connection),
						   "COMMIT", sql};
	bool is_queued;

	Assert(connection != NULL);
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
 * libpq silently drops a warning that it has no memory for, and a warning is the
 * only sign of a skipped table.  Such a failure leaves ENOMEM in errno, but so can
 * a malloc that succeeds in the end.  So we try an allocation ourselves, which
 * exits if memory really is short.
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

	/*
	 * If the connection broke, a successful result may be only the guard's, so it
	 * does not count.
	 */
	if (*reply == NULL || (PQstatus(connection) != CONNECTION_OK && has_succeeded(*reply)))
		keep_result(reply, must_have(PQmakeEmptyPGresult(connection, PGRES_FATAL_ERROR)));
	if (is_guard_failure(*reply) || PQtransactionStatus(connection) == PQTRANS_INERROR)
		hang_up(connection);
	return true;
}

/*
 * The end of a long TLS record can stay in the TLS library's buffer, where poll
 * does not see it.  So we read again at short intervals.
 */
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

/*
 * libpq sends the cancel request to the address that the connection reached, with
 * its secret key.
 */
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
