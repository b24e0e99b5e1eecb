/*
 * pins.c
 *	  Finds the jobs that wait for a pinned page, and who may have pinned it.
 *
 * A vacuum that must freeze a page waits until no other session has it pinned.  An open
 * cursor or a stalled query can keep a pin for hours.  That is no lock wait, so nothing
 * times it out, and the server does not show whose pin it is.  But a session that has a
 * pin also has a lock on that table or index.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/display.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/query.h"
#include "client/rows.h"
#include "run/pins.h"

#define MOST_SUSPECTS 5

/* It may be a worker that waits.  PostgreSQL 19 has a new name for the event. */
static const char waits_query[] =
	"SELECT coalesce(leader_pid, pid) FROM pg_stat_get_activity(NULL)"
	" WHERE wait_event IN ('BufferPin', 'BufferCleanup') AND coalesce(leader_pid, pid) IN (%s)";

/* The oldest transaction comes first.  A prepared transaction has locks, but no pins. */
static const char suspects_query[] =
	"WITH locks AS (SELECT pid, database, relation, mode FROM pg_locks"
	" WHERE locktype = 'relation' AND granted)"
	" SELECT pid, usename, nullif(application_name, ''), state,"
	" extract(epoch FROM clock_timestamp() - xact_start) FROM pg_stat_activity"
	" WHERE %1$d NOT IN (pid, coalesce(leader_pid, 0)) AND pid <> pg_backend_pid()"
	" AND pid IN (SELECT pid FROM locks WHERE (database, relation) IN"
	" (SELECT database, relation FROM locks WHERE pid = %1$d))"
	" ORDER BY xact_start, greatest(age(backend_xmin), age(backend_xid)) DESC NULLS LAST, pid";

PGresult *
read_pin_waits(const Server *server, const char *pids)
{
	const char *error;

	return run_query(server, server->connection, format(waits_query, pids), &error);
}

bool
waits_for_pin(const PGresult *waits, int pid)
{
	for_each_row(row, waits)
	{
		if (next_number(&row) == pid)
			return true;
	}
	return false;
}

static const char *
describe_suspect(Row *row)
{
	static const char *const labels[] = {" of ", ", application ", ", "};
	PQExpBuffer text = scratch_buffer();
	double seconds;

	appendPQExpBuffer(text, "Session %s", next_text(row));
	for (int i = 0; i < lengthof(labels); i++)
	{
		const char *value = next_text(row);

		if (value != NULL)
			appendPQExpBuffer(text, "%s%s", labels[i], printable(value));
	}
	if ((seconds = next_real(row)) >= 0)
		appendPQExpBuffer(text, " for %s", format_duration(seconds));
	return text->data;
}

void
warn_of_pin(const Server *server, int pid, const char *name)
{
	const char *error;
	PGresult *suspects = run_query(server, server->connection, format(suspects_query, pid), &error);

	clear_display();
	fflush(stdout);
	pg_log_warning("%s is waiting for a page that another session has pinned (BufferPin)", name);
	for_each_row(row, suspects)
	{
		if (row.number < MOST_SUSPECTS)
			pg_log_warning_detail("%s, is using the table.", describe_suspect(&row));
	}
	if (PQntuples(suspects) > MOST_SUSPECTS)
		pg_log_warning_detail("So are %d more.", PQntuples(suspects) - MOST_SUSPECTS);
	if (PQntuples(suspects) > 0)
		pg_log_warning_hint("The first is the most likely. Have it close its cursors, or end its "
							"query or transaction.");
}
