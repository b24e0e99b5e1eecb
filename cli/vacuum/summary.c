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

static void
announce_shards(const Selection *selection)
{
	int64 shards = 0;

	for (int i = 0; i < selection->count; i++)
		if (selection->items[i]->is_passed_on && !selection->items[i]->table->is_partitioned)
			shards += selection->items[i]->spread->shards;
	if (shards > 0)
		say(format("Citus takes the statements to %s, each under its own node's settings.",
				   format_counted(shards, "shard")));
}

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
	announce_shards(selection);
	if (settings->due)
		say(format("Not due: %s.", format_counted(selection->not_due, "table")));
	if (has_limits(settings->limits))
		say(describe_limits(sessions, settings->limits));
}

static void
print_forecast(const Server *server, Forecast total)
{
	Grid grid = {0};

	add_grid_row(&grid, "VACUUM would read about", "pages", "size");
	add_grid_row(&grid, "of tables, by stock", format_count(total.stock_pages),
				 format_pages(server, total.stock_pages));
	add_grid_row(&grid, "of tables, with the extension", format_count(total.engine_pages),
				 format_pages(server, total.engine_pages));
	add_grid_row(&grid, "of indexes, by either", format_count(total.index_pages),
				 format_pages(server, total.index_pages));
	putchar('\n');
	print_grid(&grid);
	say("It reads less if changes lie together. After ANALYZE the estimate is closer.");
	putchar('\n');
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
	if (tasks.count > 0)
		print_grid(&grid);
	if (wants_forecast(settings) && tasks.count > 0)
		print_forecast(server, total_forecast(&tasks));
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

static const char *
describe_yield(const Results *results)
{
	const Yield *total = &results->total;
	int64 left = total->kept_rows + total->pinned_rows;

	return format("Removed %s; %s could not be removed%s. WAL: %s%s.",
				  total->removed_rows == 0 && !total->is_estimate ?
					  "no dead rows" :
					  format("%s%s", total->is_estimate ? "about " : "",
							 format_counted(total->removed_rows, "dead row")),
				  format_count(left),
				  total->pinned_rows > 0 ?
					  format(" (%s on pages that were pinned)", format_count(total->pinned_rows)) :
					  "",
				  format_bytes((double) total->wal_bytes),
				  results->is_wal_of_whole_server ? ", by the whole server" : "");
}

static Omissions
describe_held(const Results *results)
{
	Omissions notes = {0};

	for (const HeldBack *held = results->held; held < results->held + results->held_count; held++)
	{
		const char *rows = format(
			"%s of %s%s could not be removed", format_counted(held->rows, "dead row"),
			shown_table_name(held->worst),
			held->tables > 1 ? format(" and %s", format_counted(held->tables - 1, "other table")) :
							   "");

		if (held->holder == NULL)
			note_omission(
				&notes, format("%s. What kept them has ended since, or was not seen.", rows), NULL);
		else
			note_omission(&notes,
						  format("%s. They are kept for: %s. %s:", rows, held->holder->description,
								 held->holder->instruction),
						  held->holder->command);
	}
	return notes;
}

void
print_summary(const Server *server, const VacuumSettings *settings, const Plan *plan,
			  const Results *results, Omissions *omissions)
{
	PQExpBuffer text = scratch_buffer();
	TaskList outcomes = list_outcomes(plan);
	Omissions held = describe_held(results);
	Summary summary = {0};
	const int *counts = summary.of_state;
	int unfinished;

	add_to_summary(omissions, &summary, &outcomes);
	unfinished = counts[TASK_WAITING] + counts[TASK_POSTPONED] + counts[TASK_CANCELED];

	appendPQExpBuffer(text, "Done: %s (%s) in %s", format_counted(counts[TASK_DONE], "table"),
					  format_pages(server, summary.pages_done), format_duration(results->seconds));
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
		if (results->total.is_reported)
			say(describe_yield(results));
		print_omissions(&held, "Held back");
		print_omissions(omissions, "Not done");
		return;
	}
	if (unfinished > 0)
		pg_log_warning("%s", text->data);
	for (int i = 0; i < held.count; i++)
		pg_log_warning("%s%s", held.items[i].what,
					   held.items[i].remedy ? format(" %s", held.items[i].remedy) : "");
}
