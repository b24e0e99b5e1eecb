/*
 * work.c
 *	  The sections of the screen about work: running vacuums, the scheduler, what has
 *	  been done, and replay.
 */
#include "postgres_fe.h"

#include "base/layout.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/print/verdict.h"
#include "status/print/work.h"

/* A stuck vacuum has its explanation among the findings, and no time left. */
static void
print_vacuum(const ShownVacuum *shown, const Diagnosis *diagnosis)
{
	const RunningVacuum *vacuum = &shown->vacuum;
	PQExpBuffer text = scratch_buffer();

	if (shown->table == NULL)
		appendPQExpBuffer(text, "In database %s", shown_identifier(vacuum->database));
	else
		appendPQExpBuffer(text, "%s%s", shown_table_name(shown->table),
						  shown->is_on_toast ? " (TOAST)" : "");
	appendPQExpBuffer(text, ": %s, process %d", describe_vacuum_kind(vacuum), vacuum->pid);
	if (vacuum->seconds >= 0)
		appendPQExpBuffer(text, ", for %s", format_duration(vacuum->seconds));
	appendPQExpBuffer(text, "; %s.", describe_vacuum_progress(vacuum));
	if (diagnosis->is_obstacle)
	{
		print_paragraph("  - ", format("%s It is stuck.", text->data));
		return;
	}
	if (shown->done != UNKNOWN)
		appendPQExpBuffer(text, " About %s of all its work is done%s.",
						  format_percent(shown->done, 1),
						  shown->seconds_left > 0 ? format(", and %s is left at its pace so far",
														   format_duration(shown->seconds_left)) :
													"");
	print_paragraph("  - ", format("%s %s", text->data, diagnosis->explanation));
	print_commands(NULL, diagnosis->prevention, vacuum->database);
}

void
print_vacuums(const Report *report)
{
	int count = 0;

	for (int i = 0; i < report->figures.vacuum_count; i++)
	{
		if (report->settings->table != NULL && report->figures.vacuums[i].table == NULL)
			continue;
		if (count++ == 0)
			print_heading("Running vacuums");
		print_vacuum(&report->figures.vacuums[i], &report->diagnoses.vacuums[i]);
	}
}

void
print_scheduler(const Report *report)
{
	const Scheduler *scheduler = &report->facts->scheduler;
	const Server *server = report->facts->server;

	if (scheduler->state == NULL)
		return;
	print_heading("Scheduler");
	if (scheduler->tables_due == UNKNOWN)
		print_paragraph("  ", format("It is %s.", scheduler->state));
	else
		print_paragraph("  ",
						format("It is %s, with %s and %s due. The queue holds %s, and its "
							   "longest wait is %s.",
							   scheduler->state, format_counted(scheduler->running_jobs, "job"),
							   format_counted(scheduler->tables_due, "table"),
							   format_pages(server, scheduler->due_pages),
							   format_duration(scheduler->longest_wait)));
	if (scheduler->pace_reason != NULL)
		print_paragraph("  ", format("Its slowest job works for %.0f%% of the time (%s).",
									 100 * scheduler->pace, scheduler->pace_reason));
	print_paragraph("  ", format("In the last hour: %s done and %s failed, %s scanned, %s removed, "
								 "%s of WAL.",
								 format_counted(scheduler->jobs_done, "job"),
								 format_count(scheduler->jobs_failed),
								 format_pages(server, scheduler->pages_scanned),
								 format_counted(scheduler->rows_removed, "row"),
								 format_bytes(scheduler->wal_bytes)));
}

/* That they are off is the user's own choice, and not worth a line. */
static void
print_early_passes(const Facts *facts, const EarlyPasses *early)
{
	if (spared_pages(early) > 0)
		print_paragraph("  ",
						format("Early passes have spared later vacuums %s, and up to %s of WAL.",
							   format_counted(spared_pages(early), "page"),
							   format_pages(facts->server, spared_pages(early))));
	if (early->reason != NULL && strcmp(early->state, "off") != 0)
		print_paragraph("  ",
						format("Early passes are %s, %s %s.", early->state,
							   strcmp(early->state, "active") == 0 ? "but" : "as", early->reason));
	if (early->failures > 0)
		print_paragraph("  ", format("Of the early passes, %s failed. The server's log says why.",
									 format_count(early->failures)));
}

void
print_work_done(const Report *report)
{
	const Work *work = &report->facts->work;

	if (!work->is_read)
		return;
	print_heading("Work done");
	print_paragraph("  ", format("In %s: %s removed and %s frozen, for %s of WAL and %s of work.",
								 format_duration(work->seconds_counted),
								 format_counted(total_work(work, WORK_ROWS_REMOVED), "row"),
								 format_count(total_work(work, WORK_ROWS_FROZEN)),
								 format_bytes(total_work(work, WORK_WAL_BYTES)),
								 format_duration(total_work(work, WORK_SECONDS))));
	print_early_passes(report->facts, &work->early);
}

static void
print_prefetch(const Facts *facts)
{
	const Standby *standby = &facts->standby;
	const Parameter *own = find_parameter(&facts->parameters, "recovery_prefetch");

	if (standby->prefetch_state == NULL)
		print_line("  pg_upkeep's prefetcher: not seen.");
	else if (standby->blocks_seen <= 0)
		print_paragraph("  ",
						format("pg_upkeep's prefetcher: %s.", printable(standby->prefetch_state)));
	else
		print_paragraph(
			"  ", format("pg_upkeep's prefetcher: %s, %s ahead; asked for %s of %s in %s.",
						 printable(standby->prefetch_state), format_bytes(standby->distance_bytes),
						 format_count(standby->blocks_requested),
						 format_counted(standby->blocks_seen, "block"),
						 format_counted(standby->reads_issued, "read")));
	if (own != NULL)
		print_line(format("  The server's recovery_prefetch: %s.", printable(own->value)));
}

static bool
is_among_findings(const Report *report, const Diagnosis *diagnosis)
{
	for (int i = 0; i < report->findings.count; i++)
		if (report->findings.items[i].cause == diagnosis->cause)
			return true;
	return false;
}

void
print_replay(const Report *report)
{
	const Replay *replay = &report->diagnoses.replay;

	if (!report->facts->server->is_standby)
		return;
	print_heading("Replay");
	if (replay->lag_bytes != UNKNOWN && replay->lag_seconds != UNKNOWN)
		print_line(format("  Streaming. Lag: %s of WAL, %s.", format_bytes(replay->lag_bytes),
						  format_duration(replay->lag_seconds)));
	else
		print_line(format("  %s. Age of the last commit replayed: %s.",
						  replay->is_streaming ? "The lag is unknown" : "Not streaming",
						  format_duration(report->facts->standby.last.commit_age)));
	if (!replay->is_in_doubt && !is_among_findings(report, &replay->diagnosis))
		print_paragraph("  ", replay->diagnosis.explanation);
	print_prefetch(report->facts);
	print_line("  Dead rows and temporary tables are only known on the primary.");
}
