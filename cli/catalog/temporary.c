/*
 * temporary.c
 *	  Finds the temporary tables that hold back a database's age, and their
 *	  sessions.
 *
 * Only the session that owns such a table can vacuum it.  The N of its schema,
 * pg_temp_N, is that session's backend number.  After a crash a later session may
 * get the same number, and SQL cannot tell that session from the owner.
 */
#include "postgres_fe.h"

#include "common/string.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "catalog/temporary.h"
#include "client/encoding.h"
#include "client/query.h"
#include "client/rows.h"

/* In place of a process ID, this says that no session owns the schema. */
#define NO_OWNER 0

static const char temporary_tables_query[] =
	"SELECT n.nspname, c.relname, greatest(age(c.relfrozenxid), age(t.relfrozenxid)) AS xid_age,"
	" greatest(mxid_age(c.relminmxid), mxid_age(t.relminmxid))"
	" FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
	" LEFT JOIN pg_class t ON t.oid = c.reltoastrelid"
	" WHERE c.relpersistence = 't' AND c.relkind = 'r' AND c.relfrozenxid <> '0'"
	" AND n.nspname ~ '^pg_temp_[0-9]+$' ORDER BY 1, xid_age DESC, 2";

/*
 * Lists each process, its backend number if we can tell, and whether it could own a
 * temporary table here.  Before PostgreSQL 16, pg_stat_get_backend_idset counts the
 * processes instead of giving their numbers.  A process in a transaction reveals
 * its true number in its virtual transaction ID.  Up to the last process for which
 * count and number agree, the count is right for all.
 */
static const char *
backends_query(const Server *server)
{
	return format(
		"WITH backends AS (SELECT position, pg_stat_get_backend_pid(position) AS pid,"
		" pg_stat_get_backend_dbid(position) AS database,"
		" pg_stat_get_backend_userid(position) AS role"
		" FROM pg_stat_get_backend_idset() AS position),"
		" known AS (SELECT pid, split_part(virtualxid, '/', 1)::int AS number FROM pg_locks"
		" WHERE locktype = 'virtualxid' AND mode = 'ExclusiveLock' AND granted)"
		" SELECT pid, %s, role <> 0 AND pid NOT IN (pg_backend_pid(), %d)"
		" AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
		" FROM backends LEFT JOIN known USING (pid)",
		server->features.true_backend_ids ?
			"position" :
			"CASE WHEN position <= (SELECT max(position) FROM backends JOIN known USING (pid)"
			" WHERE position = number) THEN position ELSE number END",
		server->backend_pid);
}

/* Returns the process ID of the schema's owner, or NO_OWNER, or UNKNOWN. */
static int
find_owner(const PGresult *backends, const char *schema)
{
	int64 wanted = strtol(schema + strlen("pg_temp_"), NULL, 10);
	int owner = NO_OWNER;

	Assert(strncmp(schema, "pg_temp_", strlen("pg_temp_")) == 0);
	for_each_row(row, backends)
	{
		int pid = next_number(&row);
		int64 number = next_number(&row);
		bool could_own = next_flag(&row);

		if (number == wanted)
			return could_own ? pid : NO_OWNER;
		if (number == UNKNOWN && could_own)
			owner = UNKNOWN;
	}
	return owner;
}

/* In this function and the next, tables is NULL if a command could not name them all. */
static void
mark_as_orphan(Holder *holder, const char *tables, bool at_limit)
{
	const char *drop = tables != NULL ? format("DROP TABLE %s CASCADE;", tables) :
										format("DROP SCHEMA %s CASCADE;", holder->name);

	holder->kind = HOLDER_ORPHAN;
	holder->pid = UNKNOWN;
	holder->description = format("%s, orphaned: its session is gone", holder->description);
	holder->instruction =
		format("As a superuser in database %s", shown_identifier(holder->database));
	holder->command = drop;
	if (!at_limit)
		return;

	holder->instruction = "Dropping it takes a transaction ID, which only single-user mode now "
						  "grants. In a shell on the server, as its user";
	holder->command = format("pg_ctl stop -D \"$PGDATA\"\n"
							 "printf '%%s\\n' %s | postgres --single -D \"$PGDATA\" -- %s\n"
							 "pg_ctl start -D \"$PGDATA\"",
							 shell_word(drop), shell_word(holder->database));
}

static void
mark_as_owned(Holder *holder, const char *tables, bool at_limit)
{
	holder->kind = HOLDER_TEMPORARY;
	holder->description = holder->pid != UNKNOWN ?
							  format("%s, of session %d", holder->description, holder->pid) :
							  format("%s, of a session that this server version does not reveal",
									 holder->description);
	holder->instruction = at_limit ? "Do not end the session, which could not drop the table now. "
									 "In that session" :
									 "End the session, or run in it";
	holder->command =
		format("VACUUM (FREEZE, TRUNCATE false)%s;", tables != NULL ? format(" %s", tables) : "");
}

/* Makes one holder of the rows of a schema, and returns the first row of the next. */
static int
read_schema(const PGresult *tables, const char **shown_names, bool is_utf8, int first,
			const PGresult *backends, const Ages *ages, Holder *holder)
{
	PQExpBuffer names = scratch_buffer();
	const char *oldest = NULL;
	bool can_be_named = true;
	int number = first;

	Assert(first < PQntuples(tables));
	holder->name = PQgetvalue(tables, first, 0);
	for (; number < PQntuples(tables); number++)
	{
		Row row = {.result = tables, .number = number};
		const char *name;
		int64 xid_age;
		int64 mxid_age;

		if (strcmp(next_text(&row), holder->name) != 0)
			break;

		/*
		 * The command may be pasted into a client that speaks UTF-8, or into
		 * single-user mode, which speaks the database's encoding.  It names only
		 * tables that are spelled alike in both.
		 */
		can_be_named &= pg_is_ascii(next_text(&row)) || is_utf8;
		name = format("%s.%s", holder->name, shown_identifier(shown_names[number]));
		xid_age = next_number(&row);
		mxid_age = next_number(&row);
		holder->xid_age = Max(holder->xid_age, xid_age);
		holder->mxid_age = Max(holder->mxid_age, mxid_age);
		appendPQExpBuffer(names, "%s%s", oldest != NULL ? ", " : "", name);
		oldest = oldest != NULL ? oldest : name;
	}

	holder->description =
		format("Temporary table %s%s in database %s", oldest,
			   number - first > 1 ? format(" and %d more", number - first - 1) : "",
			   shown_identifier(holder->database));
	holder->pid = find_owner(backends, holder->name);

	/* An orphan that is not itself at the limit can be dropped once rescue has freed some IDs. */
	if (holder->pid == NO_OWNER)
		mark_as_orphan(holder, can_be_named ? names->data : NULL,
					   is_at_stop_limit(holder->xid_age));
	else
		mark_as_owned(holder, can_be_named ? names->data : NULL, is_at_stop_limit(ages->xid_age));
	return number;
}

static const char **
decode_table_names(PGconn *connection, const PGresult *tables)
{
	const char **names = scratch_zeroed(PQntuples(tables) * sizeof(*names));
	const char ***places = scratch_zeroed(PQntuples(tables) * sizeof(*places));

	for (int row = 0; row < PQntuples(tables); row++)
	{
		names[row] = PQgetvalue(tables, row, 1);
		places[row] = &names[row];
	}
	decode_names(connection, places, PQntuples(tables));
	return names;
}

void
read_temporary_holders(const Server *server, PGconn *connection, const Database *database,
					   const Ages *ages, HolderList *holders, Omissions *omissions)
{
	const char *error;
	PGresult *tables = run_query(server, connection, temporary_tables_query, &error);
	PGresult *backends = NULL;
	const char **shown_names;

	if (tables != NULL && PQntuples(tables) == 0)
		return;
	if (tables != NULL)
		backends = run_query(server, connection, backends_query(server), &error);
	if (backends == NULL)
	{
		note_omission(omissions,
					  format("The temporary tables of database %s could not be read: %s.",
							 shown_identifier(database->name), error),
					  NULL);
		holders->is_incomplete = true;
		return;
	}

	shown_names = decode_table_names(connection, tables);
	for (int row = 0; row < PQntuples(tables);)
	{
		Holder *holder = append_item(holders->items, holders->count);

		holder->database = database->name;
		holder->seconds = UNKNOWN;
		row = read_schema(tables, shown_names, is_in_utf8(connection), row, backends, ages, holder);
	}
}
