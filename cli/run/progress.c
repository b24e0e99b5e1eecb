/*
 * progress.c
 *	  Tells the user how a run is going: live on a terminal, by lines elsewhere.
 */
#include "postgres_fe.h"

#include "base/display.h"
#include "base/layout.h"
#include "base/scratch.h"
#include "base/units.h"
#include "run/progress.h"

#define DRAW_SECONDS 0.2
#define PLAIN_LINE_SECONDS 60
#define MOST_JOBS_SHOWN 12
#define BAR_WIDTH 14

/* A forecast of the time left would mislead if it were based on less than this. */
#define SECONDS_BEFORE_FORECAST 1

Progress
begin_progress(const Server *server, const Monitor *monitor, JobList jobs, const Queue *queue,
			   bool quiet)
{
	return (Progress){.server = server,
					  .monitor = monitor,
					  .jobs = jobs,
					  .queue = queue,
					  .quiet = quiet,
					  .total_cost = queue->unstarted_cost,
					  .started_at = clock_seconds()};
}

static const char *
describe_size(const Server *server, const Job *job)
{
	int64 pages = 0;

	for (int i = 0; i < job->batch.count; i++)
		pages += job->batch.tasks[i]->pages;
	return format("%s%s", format_pages(server, pages),
				  job->workers > 0 ? format(", %s", format_counted(job->workers, "worker")) : "");
}

/* On a terminal, small tables get no line, because those would scroll the others away. */
void
report_done(const Progress *progress, const Job *job)
{
	const Task *first = job->batch.tasks[0];
	size_t mark = scratch_mark();

	if (!progress->quiet && first->table != NULL &&
		!(first->pages < SMALL_TABLE_PAGES && has_live_display()))
		say(format("%s %s (%s) in %s", first->verb == VERB_ANALYZE ? "Analyzed" : "Vacuumed",
				   describe_batch(&job->batch), describe_size(progress->server, job),
				   format_duration(clock_seconds() - job->started_at)));
	scratch_release(mark);
}

static const char *
describe_totals(const Progress *progress, double *share)
{
	const TaskList *tasks = &progress->queue->tasks;
	double elapsed = clock_seconds() - progress->started_at;
	int64 cost = 0;
	int64 pages = 0;
	int finished = 0;

	for (const Task *task = tasks->items; task < tasks->items + tasks->count; task++)
	{
		finished += task->state > TASK_RUNNING;
		cost += task->state > TASK_RUNNING ? task_cost(task) : 0;
		pages += task->state == TASK_DONE ? task->pages : 0;
	}
	for_each_busy_job(job, progress->jobs)
	{
		cost += view_of_job(progress->monitor, job)->scanned_pages;
		pages += view_of_job(progress->monitor, job)->scanned_pages;
	}

	*share = Min((double) cost / Max(progress->total_cost, 1), 1);
	return format("%s, %s of %s, %s/s%s", format_percent(*share, 1), format_count(finished),
				  format_counted(tasks->count, "table"),
				  format_bytes((double) pages * progress->server->block_size / elapsed),
				  elapsed < SECONDS_BEFORE_FORECAST || cost == 0 ?
					  "" :
					  format(", about %s left", format_duration(elapsed * (1 - *share) / *share)));
}

/* If the line is too long, the name is clipped, so that the state is always seen. */
static const char *
describe_job(const Progress *progress, const Job *job)
{
	const char *state = format(" %s  %s", format_duration(clock_seconds() - job->started_at),
							   job->cancel_reason == CANCEL_TO_STOP ?
								   "canceling" :
								   view_of_job(progress->monitor, job)->activity);
	int room = terminal_columns(stderr) - (int) strlen(state) - 5;

	return format("  %s %s", clip_text(describe_batch(&job->batch), Max(room, 20)), state);
}

static void
draw_progress(const Progress *progress)
{
	const char *lines[1 + MOST_JOBS_SHOWN];
	char bar[BAR_WIDTH + 1] = {0};
	double share;
	const char *totals = describe_totals(progress, &share);
	int count = 1;

	for (int i = 0; i < BAR_WIDTH; i++)
		bar[i] = i < (int) (share * BAR_WIDTH) ? '#' : '.';
	lines[0] = format("[%s] %s", bar, totals);
	for_each_busy_job(job, progress->jobs)
	{
		if (count < lengthof(lines))
			lines[count++] = describe_job(progress, job);
	}
	draw_display(lines, count);
}

void
show_progress(Progress *progress)
{
	double interval = has_live_display() ? DRAW_SECONDS : PLAIN_LINE_SECONDS;
	double now = clock_seconds();
	double share;

	if (progress->quiet || now < Max(progress->drawn_at, progress->started_at) + interval)
		return;
	progress->drawn_at = now;
	if (has_live_display())
		draw_progress(progress);
	else
		say(format("Progress: %s", describe_totals(progress, &share)));
}
