/*
 * gather.c
 *	  Fills in the report.  It only reads, and takes no transaction ID.
 *
 * The databases are visited between the two readings of the sample, so that the
 * sample adds no time on a large cluster.
 */
#include "postgres_fe.h"

#include "common/query.h"
#include "common/quote.h"
#include "common/scratch.h"
#include "common/session.h"
#include "common/units.h"
#include "status/status.h"

/* For a longer sample, the connection is not kept. */
#define LONGEST_IDLE_SECONDS 2

/* With no commit replayed since the server's start, the last one is at least that old. */
static const char standby_query[] =
	"SELECT EXISTS (SELECT FROM pg_stat_wal_receiver),"
	" greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn()) - pg_last_wal_replay_lsn(),"
	" greatest(extract(epoch FROM now() -"
	" coalesce(pg_last_xact_replay_timestamp(), pg_postmaster_start_time())), 0),"
	" current_setting('recovery_prefetch', true)";

/* Anyone could make a view of this name, and have us run their functions. */
static const char prefetch_view_query[] =
	"SELECT has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')"
	" FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
	" JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = (c.tableoid, c.oid, 'e')"
	" JOIN pg_extension e ON e.oid = d.refobjid"
	" WHERE (e.extname, n.nspname, c.relname) = ('pg_upkeep', 'upkeep', 'prefetch')";

static const char prefetch_query[] = "SELECT state, distance_bytes, blocks_seen, blocks_requested,"
									 " reads_issued FROM upkeep.prefetch";

int64
pages_to_bytes(const Report *report, int64 pages)
{
	return pages == UNKNOWN ? UNKNOWN : pages * report->server->block_size;
}

/* The space that would stay in use if this were the oldest database. */
int64
database_members(const Report *report, const Database *database)
{
	const Ages *ages = &report->ages;

	if (ages->members == UNKNOWN || database->is_invalid)
		return UNKNOWN;
	if (database->mxid_age >= ages->mxid_age)
		return ages->members;
	return (double) ages->members * Max(database->mxid_age, 0) / ages->mxid_age;
}

/* Returns false. */
static bool
void_report(Report *report, const char *error)
{
	report->error = format("could not read the server's state: %s", error);
	report->hint = "The server's log may say more, and --echo shows the query.";
	return false;
}

/* What vacuum and rescue would find.  LOAD would tell for sure, but it changes the session. */
static const char *
find_engine(const Server *server)
{
	const char *setting;
	const char *error;

	if (server->options->engine == ENGINE_OFF)
		return "off";
	if (server->features.engine && (setting = engine_setting(server, server->connection)) != NULL)
		return strcmp(setting, "on") == 0 || server->options->engine == ENGINE_ON ? "loaded" :
																					"off";
	if (server->features.engine && server->is_superuser &&
		PQntuples(run_query(server, server->connection,
							"SELECT FROM pg_available_extensions() WHERE name = 'pg_upkeep'",
							&error)) > 0)
		return "loadable";
	return "unavailable";
}

/* The time of the last commit says nothing of a standby that has all there is. */
static bool
read_standby(Report *report)
{
	Standby *standby = &report->standby;
	const Server *server = report->server;
	const char *error;
	Row row = first_row(run_query(server, server->connection, standby_query, &error));

	if (row.result == NULL)
		return void_report(report, error);
	standby->is_streaming = next_flag(&row);
	standby->lag_bytes = next_number(&row);
	standby->lag_seconds = next_real(&row);
	standby->recovery_prefetch = next_text(&row);
	if (!standby->is_streaming)
		standby->lag_bytes = UNKNOWN;
	else if (standby->lag_bytes == 0)
		standby->lag_seconds = 0;
	return true;
}

static void
read_prefetch(Report *report, PGconn *connection)
{
	Server *server = report->server;
	Standby *standby = &report->standby;
	const char *error;
	Row row = first_row(run_query(server, connection, prefetch_view_query, &error));

	if (PQntuples(row.result) == 0)
		return;
	if (!next_flag(&row))
	{
		note_gap(server, "The state of pg_upkeep's prefetcher is hidden.",
				 grant_to_role(server, "pg_monitor"));
		return;
	}
	row = first_row(run_query(server, connection, prefetch_query, &error));
	if (row.result == NULL)
		note_gap(server,
				 format("The state of pg_upkeep's prefetcher could not be read: %s.", error), NULL);
	else if (PQntuples(row.result) > 0)
	{
		standby->prefetch_state = next_text(&row);
		standby->distance_bytes = next_number(&row);
		standby->blocks_seen = next_number(&row);
		standby->blocks_requested = next_number(&row);
		standby->reads_issued = next_number(&row);
	}
}

static void
add_to_totals(const Report *report, const Table *table, DatabaseTotals *totals)
{
	const Storage *parts[] = {&table->heap, &table->toast};
	const Server *server = report->server;
	bool members_are_short = report->ages.members > MEMBERS_DUE;
	bool is_overdue = false;

	for (int i = 0; i < lengthof(parts); i++)
	{
		if (parts[i]->xid_age <= server->freeze_max_age &&
			parts[i]->mxid_age <=
				(members_are_short ? report->ages.mxid_age / 2 : server->multixact_freeze_max_age))
			continue;
		totals->overdue_pages += unfrozen_pages(parts[i]);
		is_overdue = true;
	}
	totals->overdue_tables += is_overdue;
	totals->uncounted_tables += table_dead_pages(table) == UNKNOWN &&
								pages_to_bytes(report, table_pages(table)) >= NOTABLE_BYTES;
}

static void
read_database(Report *report, const Database *database, DatabaseTotals *totals)
{
	Server *server = report->server;
	Dialed dialed = attempt_visit(server, database);
	PGconn *connection = dialed.connection;
	int first = report->tables.count;

	*totals = (DatabaseTotals){UNKNOWN, UNKNOWN, UNKNOWN};
	if (connection == NULL)
	{
		/* A refusal may be the site's policy, but not in the database that has just let us in. */
		if (dialed.obstacle == OBSTACLE_SILENCE || dialed.obstacle == OBSTACLE_FAULT ||
			(database->oid == server->route.entry_oid && closed_database_note(database) == NULL))
			report->unread = database;
		return;
	}
	if (read_tables(server, connection, database, "c.relkind <> 'p'", &report->tables))
	{
		*totals = (DatabaseTotals){0};
		for (int i = first; i < report->tables.count; i++)
			add_to_totals(report, &report->tables.items[i], totals);
		report->total.overdue_tables += totals->overdue_tables;
		report->total.overdue_pages += totals->overdue_pages;
		report->total.uncounted_tables += totals->uncounted_tables;
	}
	else
		report->unread = database;

	/* The temporary tables that a standby sees belong to the primary's sessions. */
	if (!server->is_standby)
		read_temporary_holders(server, connection, database, &report->ages, &report->holders);
	else if (report->standby.prefetch_state == NULL)
		read_prefetch(report, connection);
	PQfinish(connection);
}

static int
compare_by_age(const void *left, const void *right)
{
	const Table *a = *(const Table *const *) left;
	const Table *b = *(const Table *const *) right;
	int64 order =
		Max(table_xid_age(b), table_mxid_age(b)) - Max(table_xid_age(a), table_mxid_age(a));

	if (order == 0)
		order = table_pages(b) - table_pages(a);
	return order != 0 ? (order > 0 ? 1 : -1) : (a > b) - (a < b);
}

static int
compare_by_dead_pages(const void *left, const void *right)
{
	const Table *a = *(const Table *const *) left;
	const Table *b = *(const Table *const *) right;
	int64 order = table_dead_pages(b) - table_dead_pages(a);

	return order != 0 ? (order > 0 ? 1 : -1) : (a > b) - (a < b);
}

static void
keep_top(TableRanking *ranking, int top, int (*compare)(const void *, const void *))
{
	if (ranking->count > 0)
		qsort(ranking->items, ranking->count, sizeof(Table *), compare);
	ranking->count = Min(ranking->count, top);
}

/* Dozens of catalogs share an age in every database, so the oldest stands for them all. */
static void
rank_tables(Report *report)
{
	const Table *oldest_catalog = NULL;

	for (int i = 0; i < report->tables.count; i++)
	{
		const Table *table = &report->tables.items[i];

		if (!table->is_catalog)
			*append_item(report->oldest.items, report->oldest.count) = table;
		else if (oldest_catalog == NULL || compare_by_age(&table, &oldest_catalog) < 0)
			oldest_catalog = table;
		if (table_dead_pages(table) > 0)
			*append_item(report->most_dead.items, report->most_dead.count) = table;
	}
	if (oldest_catalog != NULL)
		*append_item(report->oldest.items, report->oldest.count) = oldest_catalog;
	keep_top(&report->oldest, report->settings->top, compare_by_age);
	keep_top(&report->most_dead, report->settings->top, compare_by_dead_pages);
}

static const Table *
find_table(const Report *report, const RunningVacuum *vacuum)
{
	for (int i = 0; i < report->tables.count && OidIsValid(vacuum->relation); i++)
	{
		const Table *table = &report->tables.items[i];

		if ((table->heap.oid == vacuum->relation || table->toast.oid == vacuum->relation) &&
			strcmp(table->database->name, vacuum->database) == 0)
			return table;
	}
	return NULL;
}

static void
read_vacuums(Report *report, const Activity *earlier, double seconds)
{
	Activity activity = read_activity(report->server);

	if (activity.error != NULL)
		note_gap(report->server, format("Running vacuums could not be read: %s.", activity.error),
				 NULL);
	for (const RunningVacuum *vacuum = activity.items; vacuum < activity.items + activity.count;
		 vacuum++)
	{
		const RunningVacuum *before = find_vacuum(earlier, vacuum->pid);
		ShownVacuum *shown = append_item(report->vacuums, report->vacuum_count);

		*shown = (ShownVacuum){*vacuum, find_table(report, vacuum), UNKNOWN};
		if (before != NULL && before->relation == vacuum->relation &&
			vacuum->scanned_pages > before->scanned_pages)
			shown->scan_seconds_left = seconds * (vacuum->pages - vacuum->scanned_pages) /
									   (vacuum->scanned_pages - before->scanned_pages);
	}
}

static Gauge
make_gauge(const char *key, const char *title, int64 used, int64 limit, double per_second)
{
	Gauge gauge = {key, title, used, limit, .per_second = per_second, .seconds_left = UNKNOWN};

	if (used >= limit)
		gauge.seconds_left = 0;
	else if (used != UNKNOWN && limit != NO_LIMIT && per_second > 0)
		gauge.seconds_left = (limit - used) / per_second;
	return gauge;
}

static void
set_gauges(Report *report, Reading from, const Ages *to)
{
	const Ages *ages = &report->ages;
	double xid_rate = UNKNOWN;
	double mxid_rate = UNKNOWN;
	double member_rate = UNKNOWN;

	report->sample_seconds = to->read_at - from.at;
	if (report->sample_seconds > 0)
	{
		xid_rate = Max((int32) (to->next_xid - from.next_xid), 0) / report->sample_seconds;
		mxid_rate = Max((int32) (to->next_mxid - from.next_mxid), 0) / report->sample_seconds;
	}

	/* A part of a file counts as all of it, which would make a few multixacts look huge. */
	if (mxid_rate != UNKNOWN && ages->members != UNKNOWN)
		member_rate =
			mxid_rate * Max((double) (ages->members - MEMBER_SLACK) / Max(ages->mxid_age, 1), 2);

	report->gauges[RESOURCE_XIDS] =
		make_gauge("xid", "Transaction IDs", ages->xid_age, STOP_AGE, xid_rate);
	report->gauges[RESOURCE_MULTIXACTS] =
		make_gauge("multixact", "Multixact IDs", ages->mxid_age, STOP_AGE, mxid_rate);
	report->gauges[RESOURCE_MEMBERS] =
		make_gauge("members", "Multixact members", ages->members, ages->member_limit, member_rate);
	report->gauges[RESOURCE_MEMBERS].is_estimate = ages->members_estimated;
}

static bool
measure_rates(Report *report, Reading since)
{
	const Ages *ages = &report->ages;
	double end = ages->read_at + report->settings->sample_seconds;
	Ages later = *ages;
	const char *error;

	if (since.at == 0)
	{
		since = (Reading){ages->read_at, ages->next_xid, ages->next_mxid};
		if (end > clock_seconds() + LONGEST_IDLE_SECONDS)
			release_cluster_connection(report->server);
		while (clock_seconds() < end)
			pause_until(end);
		if (report->settings->sample_seconds > 0 && !try_read_ages(report->server, &later, &error))
			return void_report(report, error);
	}
	set_gauges(report, since, &later);
	return true;
}

static bool
read_cluster(Report *report)
{
	Server *server = report->server;
	const char *error;

	if (!try_read_ages(server, &report->ages, &error))
		return void_report(report, error);
	if (server->options->engine == ENGINE_ON && strcmp(report->engine, "unavailable") == 0)
	{
		report->error = "--engine=on, but the engine is not loaded and this role cannot load it";
		report->hint =
			"Install pg_upkeep and add it to session_preload_libraries, or use --engine=auto.";
		return false;
	}
	read_members(server, &report->ages);
	report->holders = read_holders(server);
	return !server->is_standby || read_standby(report);
}

Report
gather_report(Server *server, const StatusSettings *settings, Reading since)
{
	Report report = {.settings = settings, .server = server, .engine = find_engine(server)};
	Activity earlier = read_activity(server);
	const char *error;

	if (!read_cluster(&report))
		return report;
	report.totals = scratch_zeroed(report.ages.database_count * sizeof(DatabaseTotals));
	for (int i = 0; i < report.ages.database_count; i++)
		read_database(&report, &report.ages.databases[i], &report.totals[i]);
	rank_holders(&report.holders, &report.ages);
	rank_tables(&report);

	if (!measure_rates(&report, since))
		return report;
	read_vacuums(&report, &earlier, clock_seconds() - report.ages.read_at);
	if (!server->sees_all_sessions)
		note_gap(server,
				 "The state of other roles' sessions and the progress of their vacuums are hidden.",
				 grant_to_role(server, "pg_read_all_stats"));
	add_advice(&report);

	/* A server that went down meanwhile has left gaps, which must not pass for health. */
	if (run_query(server, server->connection, "SELECT 1", &error) == NULL)
		void_report(&report, error);
	return report;
}
