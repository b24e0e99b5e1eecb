/*
 * views.c
 *	  Reads the extension's views: the prefetcher's on a standby, and those of the
 *	  scheduler and of the work done on a primary.
 *
 * They cover the whole cluster, so any one database will do.  But each database has
 * its own version of the extension, and before 0.4.0 there were no views of the work.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/query.h"
#include "client/rows.h"
#include "status/gather/views.h"

#define UPDATE_COMMAND                                                                             \
	"CREATE EXTENSION IF NOT EXISTS " UPKEEP_NAME "; ALTER EXTENSION " UPKEEP_NAME " UPDATE;"

typedef enum Access
{
	VIEW_ABSENT,
	VIEW_HIDDEN,
	VIEW_READABLE
} Access;

/* Lists only the extension's own views.  Anyone could make another, and have us run their code. */
static const char views_query[] =
	"SELECT relname, has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')"
	" FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
	" JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = (c.tableoid, c.oid, 'e')"
	" JOIN pg_extension e ON e.oid = d.refobjid"
	" WHERE (e.extname, n.nspname) = ('" UPKEEP_NAME "', 'upkeep')"
	" AND relname IN ('prefetch', 'scheduler_status', 'work')";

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

/* After the first two come the figures, in the order of WorkFigure. */
static const char work_query[] =
	"SELECT source, greatest(extract(epoch FROM now() - stats_since), 0), tables, stock_runs,"
	" pages_scanned * block, pages_dirtied * block, rows_removed, rows_frozen, wal_bytes,"
	" total_time / 1000, paused_time / 1000"
	" FROM upkeep.work, CAST(current_setting('block_size') AS int8) AS block";

static const char early_query[] =
	"SELECT state, reason, passes, failures, pages_marked, pages_reopened, slowest.*"
	" FROM upkeep.early_vacuum LEFT JOIN (SELECT pace_reason, pace / 100.0"
	" FROM upkeep.scheduler_pace WHERE pace IS NOT NULL ORDER BY pace LIMIT 1) slowest ON true";

static bool
is_scheduler_missing(const Facts *facts)
{
	return facts->scheduler.state == NULL && is_scheduler_wanted(facts);
}

static bool
is_work_missing(const Facts *facts)
{
	return facts->work.is_wanted && !facts->work.is_read;
}

bool
are_views_missing(const Facts *facts)
{
	if (facts->server->is_standby)
		return facts->standby.prefetch_state == NULL && facts->server->features.engine;
	return is_scheduler_missing(facts) || is_work_missing(facts);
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

/* The view of the scheduler's pace came with those of the work, so it is read with them. */
static void
read_work(Facts *facts, PGconn *connection)
{
	Work *work = &facts->work;
	const char *error = "its view has no row";
	PGresult *sums = run_query(facts->server, connection, work_query, &error);
	Row row =
		first_row(sums != NULL ? run_query(facts->server, connection, early_query, &error) : NULL);

	if (PQntuples(row.result) == 0)
	{
		note_failure(facts, "work", error);
		return;
	}
	work->is_read = true;
	work->early.state = next_printable(&row);
	work->early.reason = next_printable(&row);
	work->early.passes = next_number(&row);
	work->early.failures = next_number(&row);
	work->early.pages_marked = next_number(&row);
	work->early.pages_reopened = next_number(&row);
	facts->scheduler.pace_reason = next_printable(&row);
	facts->scheduler.pace = next_real(&row);
	for_each_row(sum, sums)
	{
		WorkSource *source = append_item(work->sources, work->source_count);

		source->name = next_text(&sum);
		work->seconds_counted = next_real(&sum);
		for (int i = 0; i < WORK_FIGURE_COUNT; i++)
			source->figures[i] = next_real(&sum);
	}
}

static Access
access_to(const PGresult *views, const char *name)
{
	for_each_row(row, views)
	{
		if (strcmp(next_text(&row), name) == 0)
			return next_flag(&row) ? VIEW_READABLE : VIEW_HIDDEN;
	}
	return VIEW_ABSENT;
}

static void
read_primary_views(Facts *facts, PGconn *connection, const PGresult *views, const char *grant)
{
	Access scheduler = access_to(views, "scheduler_status");
	Access work = access_to(views, "work");

	if (scheduler == VIEW_HIDDEN)
		facts->scheduler.remedy = grant;
	else if (scheduler == VIEW_READABLE && is_scheduler_missing(facts))
		read_scheduler(facts, connection);

	if (work == VIEW_HIDDEN)
		facts->work.remedy = grant;
	else if (work == VIEW_READABLE && is_work_missing(facts))
		read_work(facts, connection);
	else if (work == VIEW_ABSENT && PQntuples(views) > 0 && facts->work.remedy == NULL)
		facts->work.remedy = UPDATE_COMMAND;
}

void
read_views(Facts *facts, PGconn *connection)
{
	const char *grant = grant_to_role(facts->server, "pg_monitor");
	const char *error;
	PGresult *views = run_query(facts->server, connection, views_query, &error);

	if (!facts->server->is_standby)
		read_primary_views(facts, connection, views, grant);
	else if (access_to(views, "prefetch") == VIEW_READABLE)
		read_prefetch(facts, connection);
	else if (access_to(views, "prefetch") == VIEW_HIDDEN)
		note_omission(&facts->omissions, "The state of pg_upkeep's prefetcher is hidden.", grant);
}

/* Whoever preloads the library only for a faster VACUUM is not asked to create the extension. */
void
note_missing_views(Facts *facts)
{
	Scheduler *scheduler = &facts->scheduler;
	Work *work = &facts->work;

	if (facts->server->is_standby)
		return;
	if (is_scheduler_missing(facts))
	{
		if (scheduler->remedy == NULL)
			scheduler->remedy = UPDATE_COMMAND;
		note_omission(&facts->omissions, "The state of pg_upkeep's scheduler is hidden.",
					  scheduler->remedy);
	}
	else if (is_work_missing(facts) &&
			 (work->remedy != NULL || parameter_is(&facts->parameters, EARLY_SETTING, "on")))
		note_omission(&facts->omissions,
					  "What pg_upkeep has done, and whether early passes run, is hidden.",
					  work->remedy != NULL ? work->remedy : UPDATE_COMMAND);
}
