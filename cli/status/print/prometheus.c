/*
 * prometheus.c
 *	  The report in Prometheus's text format.  What is unknown has no sample.
 *	  docs/status.md lists the metrics, and their names never change.
 */
#include "postgres_fe.h"

#include <time.h>

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/print/prometheus.h"
#include "status/rules/housekeeping.h"

static const char *metric_name;
static const char *metric_help; /* until it has been printed */

static void
begin_metric(const char *name, const char *type, const char *help)
{
	metric_name = name;
	metric_help =
		format("# HELP pg_upkeep_%1$s %2$s\n# TYPE pg_upkeep_%1$s %3$s\n", name, help, type);
}

static void
begin_gauge(const char *name, const char *help)
{
	begin_metric(name, "gauge", help);
}

static void
put_sample(const char *labels, double value)
{
	if (value == UNKNOWN)
		return;
	fputs(metric_help, stdout);
	metric_help = "";
	printf("pg_upkeep_%s%s %.15g\n", metric_name, labels != NULL ? format("{%s}", labels) : "",
		   value);
}

static const char *
label(const char *name, const char *value)
{
	return format("%s=%s", name, metric_label(value));
}

static void
put_findings(const Report *report)
{
	const FindingList *findings = &report->findings;

	begin_gauge("healthy", "1 if there are no findings.");
	put_sample(NULL, is_healthy(report));
	begin_gauge("verdict", "1 for the verdict, which may be unsure without any finding.");
	put_sample(label("verdict", verdict_name(verdict_of(report))), 1);

	/* Findings with one code are next to each other. */
	begin_gauge("finding", "1 for each kind of finding that there is.");
	for (int i = 0; i < findings->count; i++)
		if (i == 0 || strcmp(findings->items[i].code, findings->items[i - 1].code) != 0)
			put_sample(label("code", findings->items[i].code), 1);

	begin_gauge("not_seen", "Number of things that could not be read, or only estimated.");
	put_sample(NULL, report->facts->omissions.count);
}

static void
put_limits(const Report *report)
{
	const Gauge *end = report->figures.gauges + RESOURCE_COUNT;

	begin_gauge("limit_used_ratio",
				"Share of the resource that is used. At 1, writes are refused.");
	for (const Gauge *gauge = report->figures.gauges; gauge < end; gauge++)
		if (gauge->used != UNKNOWN && gauge->limit != NO_LIMIT)
			put_sample(label("resource", gauge->key), (double) gauge->used / gauge->limit);

	begin_gauge("limit_estimated", "1 if the share that is used is an estimate.");
	for (const Gauge *gauge = report->figures.gauges; gauge < end; gauge++)
		put_sample(label("resource", gauge->key), gauge->is_estimate);

	begin_gauge("limit_time_left_seconds", "Time until the limit at the sampled rate.");
	for (const Gauge *gauge = report->figures.gauges; gauge < end; gauge++)
		put_sample(label("resource", gauge->key), gauge->seconds_left);
}

static void
put_databases(const Report *report)
{
	const Database *first = report->facts->ages.databases;
	const Database *end = first + report->facts->ages.database_count;

	begin_gauge("database_xid_age", "Age of the oldest transaction ID that may be unfrozen.");
	for (const Database *database = first; database < end; database++)
		if (!database->is_invalid)
			put_sample(label("database", database->name), database->xid_age);

	begin_gauge("database_multixact_age", "Age of the oldest multixact that may be in use.");
	for (const Database *database = first; database < end; database++)
		if (!database->is_invalid)
			put_sample(label("database", database->name), database->mxid_age);

	begin_gauge("database_members", "Multixact members that the database's age keeps in use.");
	for (const Database *database = first; database < end; database++)
		put_sample(label("database", database->name), database_members(report->facts, database));

	begin_gauge("database_overdue_bytes", "At most this much is left to freeze in overdue tables.");
	for (const Database *database = first; database < end; database++)
		put_sample(
			label("database", database->name),
			pages_to_bytes(report->facts, report->figures.totals[database - first].overdue_pages));
}

static const char *
table_labels(const Table *table)
{
	return format("%s,%s,%s", label("database", table->database->name),
				  label("schema", table->shown_schema), label("table", table->shown_name));
}

static void
put_tables(const Report *report)
{
	begin_gauge("table_xid_age", "XID age of the oldest tables, with their TOAST tables.");
	for (int i = 0; i < report->figures.oldest.count; i++)
		put_sample(table_labels(report->figures.oldest.items[i]),
				   table_xid_age(report->figures.oldest.items[i]));

	begin_gauge("table_dead_bytes", "Estimated space of dead rows in the most bloated tables.");
	for (int i = 0; i < report->figures.most_dead.count; i++)
		put_sample(
			table_labels(report->figures.most_dead.items[i]),
			pages_to_bytes(report->facts, table_dead_pages(report->figures.most_dead.items[i])));
}

/* Holders are grouped by kind, since process IDs would make a new time series at every scrape. */
static void
put_holders(const HolderList *holders)
{
	begin_gauge("holder_xid_age", "XID age of the oldest holder of the horizon of each kind.");
	for (HolderKind kind = 0; kind <= HOLDER_ORPHAN; kind++)
	{
		int64 age = holders->is_incomplete ? UNKNOWN : 0;

		for (int i = 0; i < holders->count; i++)
			if (holders->items[i].kind == kind)
				age = Max(age, holders->items[i].xid_age);
		put_sample(label("kind", holder_kind_name(kind)), age);
	}
}

static void
put_standby(const Standby *standby, const Replay *replay)
{
	begin_gauge("replay_lag_bytes", "WAL that was received and is not yet replayed.");
	put_sample(NULL, replay->lag_bytes);
	begin_gauge("replay_lag_seconds", "Age of the last commit replayed, or 0 when caught up.");
	put_sample(NULL, replay->lag_seconds);
	begin_gauge("replay_state", "1 for the cause that explains how replay is doing.");
	put_sample(label("cause", replay->diagnosis.cause), 1);
	if (standby->prefetch_state == NULL)
		return;

	begin_gauge("prefetch_distance_bytes", "How far the prefetcher is ahead of replay.");
	put_sample(NULL, standby->distance_bytes);
	begin_metric("prefetch_blocks_seen_total", "counter", "Block references that it decoded.");
	put_sample(NULL, standby->blocks_seen);
	begin_metric("prefetch_blocks_requested_total", "counter",
				 "Blocks that it asked the kernel for.");
	put_sample(NULL, standby->blocks_requested);
	begin_metric("prefetch_reads_issued_total", "counter", "Requests that those were merged into.");
	put_sample(NULL, standby->reads_issued);
}

static void
put_chores(const FindingList *chores)
{
	begin_gauge("housekeeping_chores", "Things that housekeeping has to do.");
	put_sample(NULL, chores->count);
	begin_gauge("housekeeping_gain_bytes", "The space that those would gain, by estimate.");
	put_sample(NULL, total_gain(chores));
}

static void
put_scheduler(const Facts *facts, const Scheduler *scheduler)
{
	begin_gauge("scheduler_running", "1 if the scheduler is at work.");
	put_sample(NULL, strcmp(scheduler->state, "running") == 0);
	begin_gauge("scheduler_tables_due", "Tables that are due, with those that have a job.");
	put_sample(NULL, scheduler->tables_due);
	begin_gauge("scheduler_tables_failing", "Tables whose last job failed.");
	put_sample(NULL, count_failing_tables(scheduler));
	begin_gauge("scheduler_running_jobs", "Jobs that are running.");
	put_sample(NULL, scheduler->running_jobs);
	begin_gauge("scheduler_queued_bytes", "Size of the tables in the queue.");
	put_sample(NULL, pages_to_bytes(facts, scheduler->due_pages));
	begin_gauge("scheduler_longest_wait_seconds", "How long the oldest in the queue has been due.");
	put_sample(NULL, scheduler->longest_wait);
	begin_gauge("scheduler_pace_ratio", "Share of the time in which the slowest paced job works.");
	put_sample(NULL, scheduler->pace_reason != NULL ? scheduler->pace : UNKNOWN);

	begin_gauge("scheduler_last_hour_jobs", "Jobs in the history that ended in the last hour.");
	put_sample(label("outcome", "done"), scheduler->jobs_done);
	put_sample(label("outcome", "failed"), scheduler->jobs_failed);
	begin_gauge("scheduler_last_hour_scanned_bytes", "How much those jobs scanned.");
	put_sample(NULL, pages_to_bytes(facts, scheduler->pages_scanned));
	begin_gauge("scheduler_last_hour_rows_removed", "The rows that they removed.");
	put_sample(NULL, scheduler->rows_removed);
	begin_gauge("scheduler_last_hour_wal_bytes", "The WAL that they wrote.");
	put_sample(NULL, scheduler->wal_bytes);
}

static void
put_work(const Facts *facts, const Work *work)
{
	for (int i = 0; i < WORK_FIGURE_COUNT; i++)
	{
		begin_metric(format("work_%s_total", work_figure_titles[i].name), "counter",
					 work_figure_titles[i].help);
		for (int j = 0; j < work->source_count; j++)
			put_sample(label("source", work->sources[j].name), work->sources[j].figures[i]);
	}

	begin_gauge("early_passes_state", "1 for the state that early passes are in.");
	put_sample(label("state", work->early.state), 1);
	begin_metric("early_passes_total", "counter", "Early passes that have ended.");
	put_sample(NULL, work->early.passes);
	begin_metric("early_passes_failures_total", "counter", "Those among them that failed.");
	put_sample(NULL, work->early.failures);
	begin_gauge("early_passes_spared_bytes", "Pages that they have spared later vacuums.");
	put_sample(NULL, pages_to_bytes(facts, spared_pages(&work->early)));
}

void
print_prometheus(const Report *report)
{
	begin_gauge("report_timestamp_seconds", "When this report was made, by the clock of its host.");
	put_sample(NULL, (double) time(NULL));
	put_findings(report);
	put_limits(report);
	put_databases(report);
	put_tables(report);
	put_holders(&report->facts->holders);
	begin_gauge("running_vacuums", "Number of vacuums that are running.");
	put_sample(NULL, report->figures.vacuum_count);
	if (!report->facts->server->is_standby)
		put_chores(&report->diagnoses.chores);
	if (report->facts->scheduler.state != NULL)
		put_scheduler(report->facts, &report->facts->scheduler);
	if (report->facts->work.is_read)
		put_work(report->facts, &report->facts->work);
	if (report->facts->server->is_standby)
		put_standby(&report->facts->standby, &report->diagnoses.replay);
}
