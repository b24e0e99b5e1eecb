/*
 * advice.c
 *	  Settings that cost this server dearly.
 *
 * Each needs a benchmark behind it, which docs/status.md names, and is only
 * given to a server that is in that benchmark's situation.  Advice is not a
 * finding, and does not change the exit code.
 */
#include "postgres_fe.h"

#include "common/query.h"
#include "common/scratch.h"
#include "common/units.h"
#include "status/status.h"

#define LARGE_TABLE_BYTES (INT64CONST(1024) * 1024 * 1024)
#define DEFAULT_RING_KILOBYTES 2048

/* With less than a segment to go, replay is keeping up. */
#define NOTABLE_LAG_BYTES (16 * 1024 * 1024)

static void
advise(Report *report, const char *setting, const char *message, const char *command)
{
	*append_item(report->advice.items, report->advice.count) = (Finding){setting, message, command};
}

/* Gives NULL on failure, and then there is no advice. */
static PGresult *
ask(const Report *report, const char *sql)
{
	const char *error;

	return run_query(report->server, report->server->connection, sql, &error);
}

static bool
has_large_table(const Report *report)
{
	for (int i = 0; i < report->tables.count; i++)
		if (pages_to_bytes(report, table_pages(&report->tables.items[i])) >= LARGE_TABLE_BYTES)
			return true;
	return false;
}

/* The engine has a ring of its own, and without fsync a flush costs nothing. */
static void
check_ring(Report *report)
{
	int64 kilobytes;
	Row row;

	if (!report->server->features.buffer_usage_limit || strcmp(report->engine, "loaded") == 0 ||
		!has_large_table(report))
		return;
	row = first_row(ask(report, "SELECT pg_size_bytes(current_setting('vacuum_buffer_usage_limit'))"
								" / 1024, current_setting('fsync')::bool"));
	kilobytes = next_number(&row);
	if (kilobytes > 0 && kilobytes <= DEFAULT_RING_KILOBYTES && next_flag(&row))
		advise(report, "vacuum_buffer_usage_limit",
			   format("vacuum_buffer_usage_limit is %s. With so small a ring, stock VACUUM of a "
					  "large table keeps waiting for WAL to be flushed.",
					  format_bytes(kilobytes * 1024.0)),
			   "ALTER SYSTEM SET vacuum_buffer_usage_limit = '16MB'; SELECT pg_reload_conf();");
}

/* The setting can only change at start-up if the library is preloaded, and only then works. */
static void
check_prefetch(Report *report)
{
	PGresult *prefetching;

	if (!report->server->features.engine || report->standby.lag_bytes < NOTABLE_LAG_BYTES)
		return;
	prefetching = ask(report, "SELECT FROM pg_settings WHERE name = 'pg_upkeep.prefetch'"
							  " AND setting = 'on' AND context = 'postmaster'");
	if (prefetching == NULL || PQntuples(prefetching) > 0)
		return;
	advise(report, "pg_upkeep.prefetch",
		   "Replay is behind, and nothing reads far ahead of it. If it waits for the disk, add "
		   "pg_upkeep to shared_preload_libraries, set pg_upkeep.prefetch = on, and restart.",
		   NULL);
}

void
add_advice(Report *report)
{
	if (report->server->is_standby)
		check_prefetch(report);
	else
		check_ring(report);
}
