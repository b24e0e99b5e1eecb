/*
 * holders.c
 *	  Finds the sessions, slots and prepared transactions that hold back the removal
 *	  cutoff.
 *
 * Each of these holders limits the frozen horizon of every database, whichever it
 * is in.  The server never moves datfrozenxid past the removal cutoff of the shared
 * catalogs, which all of them hold back.
 */
#include "postgres_fe.h"

#include "base/layout.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "catalog/holders.h"
#include "client/query.h"
#include "client/rows.h"

/* Each query starts with the name, the database, the process and the age. */
static const char prepared_query[] =
	"SELECT gid, database, NULL, age(transaction), owner, extract(epoch FROM now() - prepared)"
	" FROM pg_prepared_xacts";

/* A lost slot still shows its xmin and catalog_xmin, but the server ignores them. */
static const char slots_query[] =
	"SELECT slot_name, database, active_pid, greatest(age(xmin), age(catalog_xmin)),"
	" slot_type = 'logical' FROM pg_replication_slots"
	" WHERE coalesce(xmin, catalog_xmin) IS NOT NULL AND wal_status IS DISTINCT FROM 'lost'";

/*
 * A plain VACUUM has an xmin, but the server ignores it, so such sessions are left
 * out.  One that still waits for its lock is not in the progress view, and is
 * recognized by its query.  A parallel worker is left out because its leader is
 * listed.
 */
static const char sessions_query[] =
	"SELECT pid, datname, pid, greatest(age(backend_xid), age(backend_xmin)),"
	" datid IS NULL AND pid IN (SELECT pid FROM pg_stat_replication), usename,"
	" nullif(application_name, ''), host(client_addr), state,"
	" extract(epoch FROM now() - xact_start) FROM pg_stat_activity"
	" WHERE coalesce(backend_xid, backend_xmin) IS NOT NULL AND pid <> pg_backend_pid()"
	" AND leader_pid IS NULL AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)"
	" AND (backend_xid IS NULL AND wait_event = 'relation'"
	" AND query ~* '^\\s*(autovacuum: )?vacuum'"
	" AND query !~* '\\m(full|analy[sz]e)\\M') IS NOT TRUE";

static const char setting_query[] = "SELECT name, NULL, NULL, current_setting(name)"
									" FROM (VALUES ('vacuum_defer_cleanup_age')) AS v (name)"
									" WHERE current_setting(name, true) <> '0'";

static void
read_prepared(Row *row, Holder *holder)
{
	const char *owner = next_text(row);

	holder->kind = HOLDER_PREPARED;
	holder->description = format("Prepared transaction %s of %s, %s old", sql_literal(holder->name),
								 owner != NULL ? shown_identifier(owner) : "a dropped role",
								 format_duration(next_real(row)));
	holder->instruction = format("In database %s, unless its coordinator wants COMMIT PREPARED",
								 shown_identifier(holder->database));
	holder->command = format("ROLLBACK PREPARED %s;", sql_literal(holder->name));
}

static void
read_slot(Row *row, Holder *holder)
{
	bool is_logical = next_flag(row);
	bool is_active = holder->pid != UNKNOWN;

	holder->kind = is_logical ? HOLDER_LOGICAL_SLOT : HOLDER_PHYSICAL_SLOT;
	holder->description =
		format("%s slot %s, %s", is_logical ? "Logical" : "Physical", printable(holder->name),
			   is_active ? format("in use by process %d", holder->pid) : "not in use");
	if (is_logical)
		holder->instruction = "Its subscriber will have to start over";
	else if (is_active)
		holder->instruction = "End the oldest query on its standby, or risk rebuilding the standby";
	else
		holder->instruction = "Its standby may have to be rebuilt";

	holder->command = format("SELECT pg_drop_replication_slot(%s);", sql_literal(holder->name));
	if (is_active)
		holder->command = format("SELECT pg_terminate_backend(%d, %d); %s", holder->pid,
								 TERMINATE_WAIT_MILLISECONDS, holder->command);
}

/* The server would create this slot again if it were dropped, so the real holder is a setting. */
static void
mark_as_conflict_detection(Holder *holder)
{
	holder->kind = HOLDER_SETTING;
	holder->description =
		format("Slot %s, which serves subscriptions with retain_dead_tuples", holder->name);
	holder->instruction = "Let them catch up, or disable each and set retain_dead_tuples = false. "
						  "This lists them";
	holder->command = "SELECT datname, subname, subenabled FROM pg_subscription"
					  " JOIN pg_database d ON d.oid = subdbid WHERE subretaindeadtuples;";
}

static void
append_detail(PQExpBuffer text, const char *label, const char *value)
{
	if (value != NULL)
		appendPQExpBuffer(text, "%s%s", label, printable(value));
}

/* The text of a query is never shown, because it may hold a password. */
static void
read_session(Row *row, Holder *holder)
{
	PQExpBuffer text = scratch_buffer();
	bool is_standby = next_flag(row);
	double seconds;

	appendPQExpBuffer(text, "%s %d", is_standby ? "Standby feedback through process" : "Session",
					  holder->pid);
	append_detail(text, " of ", next_text(row));
	append_detail(text, " in database ", holder->database);
	append_detail(text, ", application ", next_text(row));
	append_detail(text, ", from ", next_text(row));
	append_detail(text, ", ", next_text(row));
	if ((seconds = next_real(row)) >= 0)
		append_detail(text, " for ", format_duration(seconds));
	holder->description = text->data;

	/* Ending a standby's connection is useless, as it would come back with the same xmin. */
	holder->kind = is_standby ? HOLDER_STANDBY : HOLDER_SESSION;
	holder->instruction = is_standby ? "On that standby, end the oldest query or run" :
									   "Its transaction will be rolled back";
	holder->command = is_standby ?
						  "ALTER SYSTEM SET hot_standby_feedback = off; SELECT pg_reload_conf();" :
						  format("SELECT pg_terminate_backend(%d);", holder->pid);
}

static void
read_setting(Row *row, Holder *holder)
{
	holder->kind = HOLDER_SETTING;
	holder->description = format("The setting %s", holder->name);
	holder->instruction = "Standbys may cancel more queries";
	holder->command = format("ALTER SYSTEM SET %s = 0; SELECT pg_reload_conf();", holder->name);
}

HolderList
read_holders(const Server *server, Omissions *omissions)
{
	static const struct
	{
		const char *what;
		const char *sql;
		void (*read_rest)(Row *row, Holder *holder);
	} sources[] = {
		{"Prepared transactions", prepared_query, read_prepared},
		{"Replication slots", slots_query, read_slot},
		{"Sessions", sessions_query, read_session},
		{"Settings", setting_query, read_setting},
	};
	HolderList holders = {0};

	for (int i = 0; i < lengthof(sources); i++)
	{
		const char *error;
		PGresult *result = run_query(server, server->connection, sources[i].sql, &error);

		holders.is_incomplete |= result == NULL;
		if (result == NULL)
			note_omission(omissions, format("%s could not be read: %s.", sources[i].what, error),
						  NULL);
		for_each_row(row, result)
		{
			Holder *holder = append_item(holders.items, holders.count);

			holder->name = next_text(&row);
			holder->database = next_text(&row);
			holder->pid = next_number(&row);
			holder->xid_age = next_number(&row);
			sources[i].read_rest(&row, holder);
			if (server->features.conflict_detection_slot && holder->kind == HOLDER_PHYSICAL_SLOT &&
				strcmp(holder->name, "pg_conflict_detection") == 0)
				mark_as_conflict_detection(holder);
		}
	}
	return holders;
}

/*
 * A session drops its temporary tables as it ends, and that takes a transaction ID.
 * At the stop limit it gets none, and the tables stay behind.
 */
bool
must_outlive_emergency(const HolderList *holders, const Ages *ages, int pid)
{
	const char *database = NULL;

	if (!is_at_stop_limit(ages->xid_age))
		return false;
	for (int i = 0; i < holders->count; i++)
		if (holders->items[i].pid == pid)
			database = holders->items[i].database;

	for (int i = 0; i < holders->count && database != NULL; i++)
	{
		const Holder *holder = &holders->items[i];

		if (holder->kind == HOLDER_TEMPORARY && is_at_stop_limit(holder->xid_age) &&
			(holder->pid == pid ||
			 (holder->pid == UNKNOWN && strcmp(holder->database, database) == 0)))
			return true;
	}
	return false;
}

static int
compare_holders(const void *left, const void *right)
{
	const Holder *a = left;
	const Holder *b = right;

	if (a->xid_age != b->xid_age)
		return a->xid_age > b->xid_age ? -1 : 1;
	return a->kind != b->kind ? (int) a->kind - (int) b->kind : strcmp(a->name, b->name);
}

void
rank_holders(HolderList *holders, const Ages *ages)
{
	qsort(holders->items, holders->count, sizeof(Holder), compare_holders);
	for (int i = 0; i < holders->count; i++)
	{
		Holder *holder = &holders->items[i];

		holder->gain = holder->xid_age - (i + 1 < holders->count ? holder[1].xid_age : 0);
		if (holder->kind == HOLDER_SESSION && must_outlive_emergency(holders, ages, holder->pid))
		{
			holder->instruction = "Do not end it, as its temporary tables would be orphaned. "
								  "In that session";
			holder->command = "ROLLBACK;";
		}
	}
}

bool
is_slot(const Holder *holder)
{
	return holder->kind == HOLDER_PHYSICAL_SLOT || holder->kind == HOLDER_LOGICAL_SLOT;
}

bool
is_temporary_table(const Holder *holder)
{
	return holder->kind == HOLDER_TEMPORARY || holder->kind == HOLDER_ORPHAN;
}

const char *
holder_kind_name(HolderKind kind)
{
	static const char *const names[] = {
		[HOLDER_PREPARED] = "prepared_transaction", [HOLDER_PHYSICAL_SLOT] = "physical_slot",
		[HOLDER_LOGICAL_SLOT] = "logical_slot",		[HOLDER_SESSION] = "session",
		[HOLDER_STANDBY] = "standby_feedback",		[HOLDER_SETTING] = "setting",
		[HOLDER_TEMPORARY] = "temporary_table",		[HOLDER_ORPHAN] = "orphaned_temporary_table",
	};

	return names[kind];
}

void
print_holder(const Holder *holder, int rank)
{
	const char *gain = holder->gain > 0 ? format("gains %s", format_count(holder->gain)) :
										  "gains nothing by itself";
	const char *multixacts = holder->mxid_age > holder->xid_age ?
								 format(", multixact age %s", format_count(holder->mxid_age)) :
								 "";

	print_paragraph(format("%3d. ", rank), format("%s.", holder->description));
	print_paragraph("     ",
					format("XID age %s%s; removing it%s %s. %s:", format_count(holder->xid_age),
						   multixacts, rank > 1 ? " next" : "", gain, holder->instruction));
	for (const char *line = holder->command; *line != '\0'; line += *line == '\n')
		line += printf("       %.*s\n", (int) strcspn(line, "\n"), line) - strlen("       \n");
}
