/*
 * work.c
 *	  The names of the figures of work, and their sums.
 */
#include "postgres_fe.h"

#include "status/facts/work.h"

const WorkFigureTitle work_figure_titles[WORK_FIGURE_COUNT] = {
	[WORK_TABLES] = {"tables", "Tables that the engine or an early pass has worked on."},
	[WORK_STOCK_RUNS] = {"stock_runs", "Tables that PostgreSQL's own code was given."},
	[WORK_SCANNED_BYTES] = {"scanned_bytes", "How much the engine and early passes scanned."},
	[WORK_DIRTIED_BYTES] = {"dirtied_bytes", "Clean pages that the work changed."},
	[WORK_ROWS_REMOVED] = {"rows_removed", "Rows that the engine and early passes removed."},
	[WORK_ROWS_FROZEN] = {"rows_frozen", "Rows that they froze."},
	[WORK_WAL_BYTES] = {"wal_bytes", "WAL that the work wrote."},
	[WORK_SECONDS] = {"seconds", "Time that the work took."},
	[WORK_PAUSED_SECONDS] = {"paused_seconds", "The part of it spent in pauses for a limit."},
};

double
total_work(const Work *work, WorkFigure figure)
{
	double total = 0;

	for (int i = 0; i < work->source_count; i++)
		total += work->sources[i].figures[figure];
	return total;
}

int64
spared_pages(const EarlyPasses *early)
{
	return Max(early->pages_marked - early->pages_reopened, 0);
}
