/*
 * progress.c
 *	  Tells the user how a run is going: live on a terminal, by lines elsewhere.
 */
#include "postgres_fe.h"

#include "common/display.h"
#include "common/layout.h"
#include "common/quote.h"
#include "common/runner.h"
#include "common/scratch.h"
#include "common/units.h"

#define DRAW_SECONDS 0.2
#define PLAIN_LINE_SECONDS 60
#define MOST_JOBS_SHOWN 12
#define BAR_WIDTH 14

/* A forecast from less than this would mislead. */
#define SECONDS_BEFORE_FORECAST 1

const char *
describe_batch(const Batch *batch)
{
	const Task *first = batch->tasks[0];
	const char *database = shown_identifier(first->database->name);

	if (first->table == NULL)
		return format("the age of database %s", database);
	if (batch->count == 1)
		return shown_table_name(first->table);
	return format("%d small tables in %s", batch->count, database);
}

static const char *
describe_size(const Job *job)
{
	int64 pages = 0;

	for (int i = 0; i < job->batch.count; i++)
		pages += job->batch.tasks[i]->pages;
	return format("%s%s", format_bytes((double) pages * job->runner->server->block_size),
				  job->workers > 0 ? format(", %s", format_counted(job->workers, "worker")) : "");
}

/* On a terminal, small tables would only scroll the rest away. */
void
report_done(const Job *job)
{
	const Task *first = job->batch.tasks[0];
	size_t mark = scratch_mark();

	if (!job->runner->options.quiet && first->table != NULL &&
		!(first->pages < SMALL_TABLE_PAGES && has_live_display()))
		say(format("%s %s (%s) in %s",
				   strcmp(first->verb, "ANALYZE") == 0 ? "Analyzed" : "Vacuumed",
				   describe_batch(&job->batch), describe_size(job),
				   format_duration(clock_seconds() - job->started_at)));
	scratch_release(mark);
}

static const char *
describe_totals(const Runner *runner, double *share)
{
	const TaskList *tasks = &runner->queue.tasks;
	double elapsed = clock_seconds() - runner->started_at;
	int64 cost = 0;
	int64 pages = 0;
	int finished = 0;

	for (const Task *task = tasks->items; task < tasks->items + tasks->count; task++)
	{
		finished += task->state > TASK_RUNNING;
		cost += task->state > TASK_RUNNING ? task_cost(task) : 0;
		pages += task->state == TASK_DONE ? task->pages : 0;
	}
	for_each_busy_job(job, runner)
	{
		cost += job->scanned_pages;
		pages += job->scanned_pages;
	}

	*share = Min((double) cost / Max(runner->total_cost, 1), 1);
	return format("%s, %s of %s, %s/s%s", format_percent(*share, 1), format_count(finished),
				  format_counted(tasks->count, "table"),
				  format_bytes((double) pages * runner->server->block_size / elapsed),
				  elapsed < SECONDS_BEFORE_FORECAST || cost == 0 ?
					  "" :
					  format(", about %s left", format_duration(elapsed * (1 - *share) / *share)));
}

/* The name gives way, so that the state is always seen. */
static const char *
describe_job(const Job *job)
{
	const char *state = format(" %s  %s", format_duration(clock_seconds() - job->started_at),
							   job->cancel_reason == CANCEL_TO_STOP ? "canceling" : job->activity);
	int room = terminal_columns(stderr) - (int) strlen(state) - 5;

	return format("  %s %s", clip_text(describe_batch(&job->batch), Max(room, 20)), state);
}

static void
draw_progress(const Runner *runner)
{
	const char *lines[1 + MOST_JOBS_SHOWN];
	char bar[BAR_WIDTH + 1] = {0};
	double share;
	const char *totals = describe_totals(runner, &share);
	int count = 1;

	for (int i = 0; i < BAR_WIDTH; i++)
		bar[i] = i < (int) (share * BAR_WIDTH) ? '#' : '.';
	lines[0] = format("[%s] %s", bar, totals);
	for_each_busy_job(job, runner)
	{
		if (count < lengthof(lines))
			lines[count++] = describe_job(job);
	}
	draw_display(lines, count);
}

void
show_progress(Runner *runner)
{
	double interval = has_live_display() ? DRAW_SECONDS : PLAIN_LINE_SECONDS;
	double now = clock_seconds();
	double share;

	if (runner->options.quiet || now < Max(runner->drawn_at, runner->started_at) + interval)
		return;
	runner->drawn_at = now;
	if (has_live_display())
		draw_progress(runner);
	else
		say(format("Progress: %s", describe_totals(runner, &share)));
}
