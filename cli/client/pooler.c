/*
 * pooler.c
 *	  Tells a pool in transaction mode from one in session mode.
 *
 * A pooler does not reveal its mode.  So we open a second client, and let it hold a
 * backend in a transaction.  The pool shares its backends if the second client gets
 * ours, or if we get another one meanwhile.
 */
#include "postgres_fe.h"

#include "base/units.h"
#include "client/pooler.h"

#define PROBES 3
#define QUEUE_SECONDS 1.0
#define ANSWER_SECONDS 3.0

#define PID_QUERY "SELECT pg_catalog.pg_backend_pid()"

typedef enum Verdict
{
	VERDICT_SHARED,
	VERDICT_OWN,
	VERDICT_OPEN
} Verdict;

/* A pool in statement mode refuses to begin a transaction, which gives 0 here. */
static int
pid_in(const PGresult *reply)
{
	return PQntuples(reply) == 1 ? (int) strtol(PQgetvalue(reply, 0, 0), NULL, 10) : 0;
}

/* The second client may be holding the only backend, so we must not wait for long behind it. */
static bool
keeps_backend(PGconn *connection, PGconn *second, int pid)
{
	PGresult *reply = NULL;
	bool is_kept;

	send_unguarded(connection, PID_QUERY);
	is_kept = await_reply(connection, &reply, clock_seconds() + ANSWER_SECONDS) == WAIT_READY;
	if (!is_kept)
	{
		hang_up(second);
		if (await_reply(connection, &reply, FOREVER) != WAIT_READY)
			hang_up(connection);
	}
	is_kept &= pid_in(reply) == pid;
	PQclear(reply);
	return is_kept;
}

static Verdict
probe(PGconn *connection, PGconn *second, int pid)
{
	PGresult *reply = NULL;
	Verdict verdict = VERDICT_OPEN;
	bool was_served;

	send_unguarded(second, "BEGIN;" PID_QUERY);
	was_served = await_reply(second, &reply, clock_seconds() + QUEUE_SECONDS) == WAIT_READY;
	if ((was_served && pid_in(reply) == pid) || !keeps_backend(connection, second, pid))
		verdict = VERDICT_SHARED;

	/* The second client is still queued.  If we were served meanwhile, our backend is our own. */
	if (!was_served && !collect_reply(second, &reply))
	{
		PQclear(reply);
		return verdict == VERDICT_OPEN ? VERDICT_OWN : verdict;
	}
	if (pid_in(reply) == pid || pid_in(reply) == 0)
		verdict = VERDICT_SHARED;

	PQclear(reply);
	reply = NULL;
	send_unguarded(second, "ROLLBACK");
	if (await_reply(second, &reply, clock_seconds() + ANSWER_SECONDS) != WAIT_READY)
		verdict = VERDICT_SHARED;
	PQclear(reply);
	return verdict;
}

bool
shares_its_backend(const Route *route, const char *database, PGconn *connection, int pid)
{
	Verdict verdict = VERDICT_OPEN;
	PGconn *second;

	if (!goes_through_pooler(connection))
		return false;
	second = dial_route(route, database, connection_deadline(route->connect_timeout)).connection;
	if (second == NULL)
		return true;
	for (int i = 0; i < PROBES && verdict == VERDICT_OPEN; i++)
		verdict = probe(connection, second, pid);
	PQfinish(second);
	return verdict == VERDICT_SHARED;
}
