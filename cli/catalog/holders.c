/*
 * holders.c
 *	  Finds the sessions, slots and prepared transactions that hold back the removal
 *	  cutoff.
 *
 * Each of these holders limits the frozen horizon of every database, whichever it
 * is in.  The server never moves datfrozenxid past the removal cutoff of the shared
 * catalogs, which all of them hold back.  They keep dead rows more narrowly: see
 * holder_age_for.
 *
 * No command given here removes a slot that is in use.
 */
#include "postgres_fe.h"

#include "base/layout.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "catalog/holders.h"
#include "client/query.h"
#include "client/rows.h"

/*
 * Each query starts with the name, the database, the process, the age, the age as
 * far as users' tables go, and the seconds for which it has stood still.
 */
static const char prepared_query[] =
	"SELECT gid, database, NULL, age(transaction), age(transaction),"
	" extract(epoch FROM clock_timestamp() - prepared), owner FROM pg_prepared_xacts";

/*
 * A lost slot still shows its xmin and catalog_xmin, but the server ignores them.
 * Columns that only newer servers have are read through JSON.
 */
static const char slots_query[] =
	"SELECT slot_name, database, active_pid, greatest(age(xmin), age(catalog_xmin)),"
	" CASE WHEN xmin IS NULL THEN 0 ELSE age(xmin) END,"
	" extract(epoch FROM clock_timestamp() - (to_jsonb(s) ->> 'inactive_since')::timestamptz),"
	" slot_type = 'logical', pg_is_in_recovery() AND (to_jsonb(s) ->> 'synced')::bool"
	" FROM pg_replication_slots s"
	" WHERE coalesce(xmin, catalog_xmin) IS NOT NULL AND wal_status IS DISTINCT FROM 'lost'";

/*
 * A plain VACUUM has an xmin, but the server ignores it, so such sessions are left
 * out.  One that still waits for its lock is not in the progress view, and is
 * recognized by its query.  A parallel worker shares the snapshot of its leader, which
 * is listed.  A subscription's parallel apply worker has a leader too, but a
 * transaction of its own.
 */
static const char sessions_query[] =
	"SELECT pid, datname, pid, xid_age, xid_age,"
	" extract(epoch FROM clock_timestamp() - xact_start),"
	" datid IS NULL AND pid IN (SELECT pid FROM pg_stat_replication),"
	" nullif(backend_type, 'client backend'), usename,"
	" nullif(application_name, ''), host(client_addr), state"
	" FROM pg_stat_activity, greatest(age(backend_xid), age(backend_xmin)) AS xid_age"
	" WHERE coalesce(backend_xid, backend_xmin) IS NOT NULL AND pid <> pg_backend_pid()"
	" AND (leader_pid IS NULL OR backend_type <> 'parallel worker')"
	" AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)"
	" AND (backend_xid IS NULL AND wait_event = 'relation'"
	" AND query ~* '^\\s*(autovacuum: )?vacuum'"
	" AND query !~* '\\m(full|analy[sz]e)\\M') IS NOT TRUE";

static const char setting_query[] =
	"SELECT name, NULL, NULL, current_setting(name), current_setting(name), NULL"
	" FROM (VALUES ('vacuum_defer_cleanup_age')) AS v (name)"
	" WHERE current_setting(name, true) <> '0'";

/* Both of these are to be run on another server, and change nothing. */
static const char standby_holders_command[] =
	"SELECT slot_name, active, age(xmin), age(catalog_xmin) FROM pg_replication_slots;"
	" SELECT pid, state, age(backend_xmin) FROM pg_stat_activity WHERE backend_xmin IS NOT NULL;";
static const char publisher_holders_command[] =
	"SELECT pid, state, xact_start FROM pg_stat_activity WHERE backend_xid IS NOT NULL;";

/* For a holder that no safe command removes.  The place is empty for this server. */
static void
advise_a_look(Holder *holder, const char *cure, const char *place, const char *query)
{
	holder->instruction = format("%s. This is no cure, and only shows more%s", cure, place);
	holder->command = query;
	holder->only_looks = true;
}

/* On the standby the cause is as old as this, and so past the threshold that is given here. */
static void
refer_to_standby(Holder *holder, const char *lead, const char *cause)
{
	advise_a_look(holder,
				  format("%s working, and only passes on the age of %s on that standby. There, "
						 "pg_upkeep status --max-holder-age=%lld names it, with its cure",
						 lead, cause, (long long) holder->xid_age / 2),
				  " if run there", standby_holders_command);
}

static void
read_prepared(Row *row, Holder *holder)
{
	const char *owner = next_text(row);

	holder->kind = HOLDER_PREPARED;
	holder->description = format("Prepared transaction %s of %s, %s old", sql_literal(holder->name),
								 owner != NULL ? shown_identifier(owner) : "a dropped role",
								 format_duration(holder->seconds));
	holder->instruction = format("In database %s, unless its coordinator wants COMMIT PREPARED",
								 shown_identifier(holder->database));
	holder->command = format("ROLLBACK PREPARED %s;", sql_literal(holder->name));
}

/*
 * Citus names each part of a distributed transaction after the group of the node that
 * began it.  Only that node knows whether the other parts were committed.
 */
static void
advise_on_citus_transaction(Holder *holder)
{
	static const char prefix[] = "citus_";
	const char *group;

	if (strncmp(holder->name, prefix, strlen(prefix)) != 0)
		return;
	group = holder->name + strlen(prefix);
	if (strspn(group, "0123456789") == 0)
		return;
	holder->is_distributed = true;
	holder->instruction =
		format("Do not roll it back: Citus may have committed the rest of it. In database %s on "
			   "the node of group %.*s in pg_dist_node, run",
			   shown_identifier(holder->database), (int) strspn(group, "0123456789"), group);
	holder->command = "SELECT recover_prepared_transactions();";
}

/*
 * A slot that is in use only passes on what its client asks for.  Dropping it would
 * break a working standby or subscriber, and leave the cause where it is.
 */
static void
advise_on_active_slot(Holder *holder)
{
	if (holder->kind == HOLDER_LOGICAL_SLOT)
		advise_a_look(
			holder,
			"Do not drop it. It moves on when its subscriber has caught up, and older transactions "
			"have ended",
			"",
			format("SELECT pg_size_pretty(greatest(pg_last_wal_replay_lsn(),"
				   " CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_lsn() END)"
				   " - confirmed_flush_lsn) AS lag FROM pg_replication_slots WHERE slot_name = %s;",
				   sql_literal(holder->name)));
	else
		refer_to_standby(holder, "Do not drop it: its standby is",
						 holder->table_xid_age < holder->xid_age ? "a logical slot" :
																   "a query or a slot");
}

static void
read_slot(Row *row, Holder *holder)
{
	bool is_logical = next_flag(row);
	bool is_copy = next_flag(row);

	holder->kind = is_logical ? HOLDER_LOGICAL_SLOT : HOLDER_PHYSICAL_SLOT;
	holder->description =
		format("%s slot %s, %s", is_logical ? "Logical" : "Physical", printable(holder->name),
			   holder->pid != UNKNOWN ? format("in use by process %d", holder->pid) : "not in use");
	holder->command = format("SELECT pg_drop_replication_slot(%s);", sql_literal(holder->name));
	if (is_copy)
		advise_a_look(holder, "It is a copy of a slot on the primary, and follows that one",
					  " if run there",
					  "SELECT slot_name, active, age(catalog_xmin) FROM pg_replication_slots;");
	else if (holder->pid != UNKNOWN)
		advise_on_active_slot(holder);
	else if (is_logical)
		holder->instruction = "Start its subscriber, or if that is gone for good, drop the slot";
	else
		holder->instruction = "Start its standby, or if that is gone for good, drop the slot";
}

/* The server would create this slot again if it were dropped, so the real holder is a setting. */
static void
mark_as_conflict_detection(Holder *holder)
{
	holder->kind = HOLDER_SETTING;
	holder->description =
		format("Slot %s, which serves subscriptions with retain_dead_tuples", holder->name);
	advise_a_look(holder, "Let them catch up, or disable each and set retain_dead_tuples = false",
				  "",
				  "SELECT datname, subname, subenabled FROM pg_subscription"
				  " JOIN pg_database d ON d.oid = subdbid WHERE subretaindeadtuples;");
}

static void
append_detail(PQExpBuffer text, const char *label, const char *value)
{
	if (value != NULL)
		appendPQExpBuffer(text, "%s%s", label, printable(value));
}

/* The server restarts a standby's connection and an apply worker, so ending them is useless. */
static void
advise_on_process(Holder *holder, const char *type, const char *state)
{
	if (holder->kind == HOLDER_STANDBY)
		refer_to_standby(holder, "Its standby is", "a query or a slot");
	else if (type != NULL && strcmp(type, "logical replication parallel worker") == 0)
		advise_a_look(
			holder,
			"It applies a transaction that is still open on the publisher, and ends with that",
			" if run there", publisher_holders_command);
	else
	{
		holder->instruction =
			state != NULL && strstr(state, "idle") != NULL ?
				"Its transaction will be rolled back" :
				"It may be at work, so let it finish if it is needed. This rolls it back";
		holder->command = format("SELECT pg_terminate_backend(%d);", holder->pid);
	}
}

/* The text of a query is never shown, because it may hold a password. */
static void
read_session(Row *row, Holder *holder)
{
	PQExpBuffer text = scratch_buffer();
	bool is_standby = next_flag(row);
	const char *type = next_text(row);
	const char *state;

	if (is_standby)
		appendPQExpBuffer(text, "Standby feedback through process %d", holder->pid);
	else if (type != NULL)
		appendPQExpBuffer(text, "Process %d (%s)", holder->pid, printable(type));
	else
		appendPQExpBuffer(text, "Session %d", holder->pid);
	append_detail(text, " of ", next_text(row));
	append_detail(text, " in database ", holder->database);
	append_detail(text, ", application ", next_text(row));
	append_detail(text, ", from ", next_text(row));
	state = next_text(row);
	append_detail(text, ", ", state);
	if (holder->seconds >= 0)
		append_detail(text, " for ", format_duration(holder->seconds));
	holder->description = text->data;
	holder->kind = is_standby ? HOLDER_STANDBY : HOLDER_SESSION;
	advise_on_process(holder, type, state);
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
			holder->table_xid_age = next_number(&row);
			holder->seconds = next_real(&row);
			sources[i].read_rest(&row, holder);
			if (server->features.conflict_detection_slot && holder->kind == HOLDER_PHYSICAL_SLOT &&
				strcmp(holder->name, "pg_conflict_detection") == 0)
				mark_as_conflict_detection(holder);
			if (server->has_citus && holder->kind == HOLDER_PREPARED)
				advise_on_citus_transaction(holder);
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

/*
 * A transaction keeps dead rows only in its own database and in the shared catalogs.
 * A slot keeps them in every database, but its catalog_xmin only in catalogs.
 */
int64
holder_age_for(const Holder *holder, const char *database, bool is_catalog, bool is_shared)
{
	bool is_local = holder->kind == HOLDER_SESSION || holder->kind == HOLDER_PREPARED;

	if (is_temporary_table(holder))
		return 0;
	if (is_local && !is_shared &&
		(holder->database == NULL || strcmp(holder->database, database) != 0))
		return 0;
	return is_catalog ? holder->xid_age : holder->table_xid_age;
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
	{
		int length = (int) strcspn(line, "\n");

		print_line(format("       %.*s", length, line));
		line += length;
	}
}
