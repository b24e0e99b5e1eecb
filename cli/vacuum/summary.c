/*
 * summary.c
 *	  Says what a run of pg_upkeep vacuum is going to do, and what it has done.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/display.h"
#include "base/interrupt.h"
#include "base/layout.h"
#include "base/scratch.h"
#include "base/units.h"
#include "vacuum/summary.h"

void
announce_plan(const Server *server, const VacuumSettings *settings, const SessionPlan *sessions,
			  const Selection *selection, const Plan *plan)
{
	TaskList tasks = list_outcomes(plan);

	say(format("%s (%s) in %s%s.", format_counted(tasks.count, "table"),
			   format_pages(server, total_pages(&tasks)),
			   format_counted(selection->databases_read, "database"),
			   settings->analyze_only ? ", with stock ANALYZE" :
			   settings->full		  ? ", with stock VACUUM FULL" :
										sessions->stock_note));
	if (settings->due)
		say(format("Not due: %s.", format_counted(selection->not_due, "table")));
}

void
print_plan(const Server *server, const VacuumSettings *settings, const Plan *plan)
{
	const char *options = statement_options(settings, server, settings->analyze_only);
	TaskList tasks = list_outcomes(plan);
	Grid grid = {0};

	add_grid_row(&grid, "Table", "size", "dead rows", "XID age", settings->due ? "due for" : NULL);
	for (int i = 0; i < tasks.count; i++)
	{
		const Table *table = tasks.items[i].table;
		int64 dead = table_dead_pages(table);

		if (table->is_partitioned || table->is_foreign)
			add_grid_row(&grid, shown_table_name(table), "-", "-", "-", tasks.items[i].reason);
		else
			add_grid_row(&grid, shown_table_name(table), format_pages(server, table_pages(table)),
						 dead == UNKNOWN ? "unknown" : format_count(table->heap.dead_rows),
						 format_count(table_xid_age(table)), tasks.items[i].reason);
	}
	print_grid(&grid);
	say(format("Nothing was done. Each table would get %s%s%s%s.",
			   verb_name(settings->analyze_only ? VERB_ANALYZE : VERB_VACUUM),
			   options[0] != '\0' ? format(" (%s)", options) : "",
			   settings->analyze_in_stages ? " three times" : "",
			   settings->due && settings->analyze ? ", or the part that is due" : ""));
}

typedef struct Summary
{
	int of_state[TASK_CANCELED + 1];
	int64 pages_done;
} Summary;

static void
add_to_summary(Omissions *omissions, Summary *summary, const TaskList *tasks)
{
	for (const Task *task = tasks->items; task < tasks->items + tasks->count; task++)
	{
		int earlier = summary->of_state[task->state]++;

		if (task->state == TASK_DONE)
			summary->pages_done += task->pages;
		else if (task->problem != NULL && earlier < MOST_LISTED)
			note_omission(omissions, format("%s: %s", shown_table_name(task->table), task->problem),
						  NULL);
	}
}

static void
append_count(PQExpBuffer text, int count, const char *what)
{
	if (count > 0)
		appendPQExpBuffer(text, "; %s %s", format_count(count), what);
}

void
print_summary(const Server *server, const VacuumSettings *settings, const Plan *plan,
			  Omissions *omissions, double seconds)
{
	PQExpBuffer text = scratch_buffer();
	TaskList outcomes = list_outcomes(plan);
	Summary summary = {0};
	const int *counts = summary.of_state;
	int unfinished;

	add_to_summary(omissions, &summary, &outcomes);
	unfinished = counts[TASK_WAITING] + counts[TASK_POSTPONED] + counts[TASK_CANCELED];

	appendPQExpBuffer(text, "Done: %s (%s) in %s", format_counted(counts[TASK_DONE], "table"),
					  format_pages(server, summary.pages_done), format_duration(seconds));
	append_count(text, counts[TASK_FAILED], "failed");
	append_count(text, counts[TASK_LOCKED], "locked");
	append_count(text, counts[TASK_VANISHED], "vanished");
	append_count(text, counts[TASK_UNSUPPORTED], "not supported");
	append_count(text, plan->forbidden + counts[TASK_FORBIDDEN], "not permitted");
	append_count(text, unfinished,
				 is_interrupted() ? "left when interrupted" : "left at the time limit");

	if (!settings->quiet)
	{
		say(format("%s.", text->data));
		print_omissions(omissions, "Not done");
	}
	else if (unfinished > 0)
		pg_log_warning("%s", text->data);
}
