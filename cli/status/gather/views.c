/*
 * views.c
 *	  Reads the extension's views: the prefetcher's on a standby, and the scheduler's
 *	  on a primary.  They cover the whole cluster, so any one database will do.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/query.h"
#include "client/rows.h"
#include "status/gather/views.h"

/*
 * Checks that the view is the extension's.  Anyone could make another, and have us
 * run their code.
 */
#define VIEW_QUERY(name)                                                                           \
	"SELECT has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')"         \
	" FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"                               \
	" JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = (c.tableoid, c.oid, 'e')"              \
	" JOIN pg_extension e ON e.oid = d.refobjid"                                                   \
	" WHERE (e.extname, n.nspname, c.relname) = ('" UPKEEP_NAME "', 'upkeep', '" name "')"

static const char prefetch_query[] = "SELECT state, distance_bytes, blocks_seen, blocks_requested,"
									 " reads_issued FROM upkeep.prefetch";

static const char scheduler_query[] =
	"SELECT s.state, s.reason, s.tables_due, (SELECT count(*) FROM upkeep.scheduler_jobs), q.*, h.*"
	" FROM upkeep.scheduler_status s, (SELECT coalesce(sum(table_pages), 0),"
	" greatest(extract(epoch FROM now() - min(due_since)), 0) FROM upkeep.scheduler_queue) q,"
	" (SELECT count(*) FILTER (WHERE outcome = 'done'), count(*) FILTER (WHERE outcome = 'failed'),"
	" coalesce(sum(pages_scanned), 0), coalesce(sum(rows_removed), 0), coalesce(sum(wal_bytes), 0)"
	" FROM upkeep.scheduler_history WHERE started_at + duration > now() - interval '1 hour') h";

/* A table leaves the queue while its job runs, but a failure stands until a job has succeeded. */
static const char queue_query[] =
	"SELECT database_name, relid, schema_name, table_name, state, times_given_way, failures,"
	" last_error FROM upkeep.scheduler_queue UNION ALL"
	" SELECT database_name, relid, j.schema_name, j.table_name, 'running', j.times_given_way, 1,"
	" message FROM upkeep.scheduler_jobs j JOIN (SELECT DISTINCT ON (database_name, relid) *"
	" FROM upkeep.scheduler_history ORDER BY database_name, relid, started_at DESC) h"
	" USING (database_name, relid) WHERE outcome = 'failed'";

bool
are_views_missing(const Facts *facts)
{
	if (facts->server->is_standby)
		return facts->standby.prefetch_state == NULL && facts->server->features.engine;
	return facts->scheduler.state == NULL && is_scheduler_wanted(facts);
}

static const char *
next_printable(Row *row)
{
	const char *text = next_text(row);

	return text != NULL ? printable(text) : NULL;
}

static void
note_failure(Facts *facts, const char *part, const char *error)
{
	note_omission(&facts->omissions,
				  format("The state of pg_upkeep's %s could not be read: %s.", part, error), NULL);
}

static void
read_prefetch(Facts *facts, PGconn *connection)
{
	Standby *standby = &facts->standby;
	const char *error;
	Row row = first_row(run_query(facts->server, connection, prefetch_query, &error));

	if (row.result == NULL)
		note_failure(facts, "prefetcher", error);
	standby->prefetch_state = next_text(&row);
	standby->distance_bytes = next_number(&row);
	standby->blocks_seen = next_number(&row);
	standby->blocks_requested = next_number(&row);
	standby->reads_issued = next_number(&row);
}

static const char *
next_identifier(Row *row)
{
	const char *text = next_text(row);

	return text != NULL ? shown_identifier(text) : "?";
}

static void
read_queued_table(Row *row, QueuedTable *queued)
{
	const char *database = next_text(row);
	const char *schema;

	queued->database = database != NULL ? database : "?";
	queued->relation = next_number(row);
	schema = next_identifier(row);
	queued->name =
		format("%s.%s.%s", shown_identifier(queued->database), schema, next_identifier(row));
	queued->state = next_printable(row);
	queued->times_given_way = next_number(row);
	queued->failures = next_number(row);
	queued->error = next_printable(row);
}

static void
read_scheduler(Facts *facts, PGconn *connection)
{
	Scheduler *scheduler = &facts->scheduler;
	const char *error;
	PGresult *queue = run_query(facts->server, connection, queue_query, &error);
	Row row = first_row(
		queue != NULL ? run_query(facts->server, connection, scheduler_query, &error) : NULL);

	if (row.result == NULL)
	{
		note_failure(facts, "scheduler", error);
		return;
	}
	scheduler->state = next_printable(&row);
	scheduler->reason = next_printable(&row);
	scheduler->tables_due = next_number(&row);
	scheduler->running_jobs = next_number(&row);
	scheduler->due_pages = next_number(&row);
	scheduler->longest_wait = next_real(&row);
	scheduler->jobs_done = next_number(&row);
	scheduler->jobs_failed = next_number(&row);
	scheduler->pages_scanned = next_number(&row);
	scheduler->rows_removed = next_number(&row);
	scheduler->wal_bytes = next_number(&row);
	for_each_row(entry, queue)
		read_queued_table(&entry, append_item(scheduler->queue, scheduler->queue_count));
}

void
read_views(Facts *facts, PGconn *connection)
{
	const Server *server = facts->server;
	const char *sql = server->is_standby ? VIEW_QUERY("prefetch") : VIEW_QUERY("scheduler_status");
	const char *grant = grant_to_role(server, "pg_monitor");
	const char *error;
	Row row = first_row(run_query(server, connection, sql, &error));

	if (PQntuples(row.result) == 0)
		return;
	if (next_flag(&row))
		(server->is_standby ? read_prefetch : read_scheduler)(facts, connection);
	else if (server->is_standby)
		note_omission(&facts->omissions, "The state of pg_upkeep's prefetcher is hidden.", grant);
	else
		facts->scheduler.remedy = grant;
}

void
note_missing_views(Facts *facts)
{
	Scheduler *scheduler = &facts->scheduler;

	if (facts->server->is_standby || !are_views_missing(facts))
		return;
	if (scheduler->remedy == NULL)
		scheduler->remedy = "CREATE EXTENSION IF NOT EXISTS " UPKEEP_NAME
							"; ALTER EXTENSION " UPKEEP_NAME " UPDATE;";
	note_omission(&facts->omissions, "The state of pg_upkeep's scheduler is hidden.",
				  scheduler->remedy);
}
