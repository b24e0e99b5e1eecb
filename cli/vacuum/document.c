/*
 * document.c
 *	  A run of pg_upkeep vacuum as one line of JSON.  Fields are only ever added, and
 *	  what is unknown is null.  docs/program-vacuum.md describes each.
 */
#include "postgres_fe.h"

#include "base/interrupt.h"
#include "base/json_writer.h"
#include "base/scratch.h"
#include "base/units.h"
#include "vacuum/document.h"

static const char *
state_name(TaskState state)
{
	static const char *const names[] = {
		[TASK_WAITING] = "not_started",
		[TASK_POSTPONED] = "not_started",
		[TASK_DONE] = "done",
		[TASK_VANISHED] = "vanished",
		[TASK_LOCKED] = "locked",
		[TASK_FORBIDDEN] = "not_permitted",
		[TASK_UNSUPPORTED] = "unsupported",
		[TASK_FAILED] = "failed",
		[TASK_CANCELED] = "canceled",
	};

	Assert(state != TASK_RUNNING);
	return names[state];
}

static void
put_name(const Table *table)
{
	put_text("database", table->database->name);
	put_text("schema", table->shown_schema);
	put_text("name", table->shown_name);
}

static void
put_rows(const Yield *yield, bool is_known)
{
	put_count("rows_removed", is_known ? yield->removed_rows : UNKNOWN);
	put_count("rows_not_removable", is_known ? yield->kept_rows + yield->pinned_rows : UNKNOWN);
}

static void
put_forecast(const VacuumSettings *settings, Forecast forecast)
{
	if (!wants_forecast(settings))
		forecast = (Forecast){UNKNOWN, UNKNOWN, UNKNOWN};
	put_count("stock_pages", forecast.stock_pages);
	put_count("engine_pages", forecast.engine_pages);
	put_count("index_pages", forecast.index_pages);
}

static void
put_tables(const Document *document, const TaskList *tasks)
{
	bool has_wal = !document->results->is_wal_of_whole_server;

	json_begin("tables", "[");
	for (const Task *task = tasks->items; task < tasks->items + tasks->count; task++)
	{
		size_t mark = scratch_mark();

		json_begin(NULL, "{");
		put_name(task->table);
		put_text("state", state_name(task->state));
		put_text("problem", task->problem);
		put_text("due_for", task->reason);
		put_count("bytes", task->pages * document->server->block_size);
		put_rows(&task->yield, task->yield.is_reported);
		put_count("wal_bytes",
				  task->yield.is_reported && has_wal ? task->yield.wal_bytes : UNKNOWN);
		put_forecast(document->settings, task->forecast);
		json_end("}");
		scratch_release(mark);
	}
	json_end("]");
}

static void
put_held(const Results *results)
{
	json_begin("held_back", "[");
	for (const HeldBack *held = results->held; held < results->held + results->held_count; held++)
	{
		const Holder *holder = held->holder;

		json_begin(NULL, "{");
		put_count("rows", held->rows);
		put_count("tables", held->tables);
		put_text("kind", holder != NULL ? holder_kind_name(holder->kind) : NULL);
		put_text("name", holder != NULL ? holder->name : NULL);
		put_text("description", holder != NULL ? holder->description : NULL);
		put_text("instruction", holder != NULL ? holder->instruction : NULL);
		put_text("command", holder != NULL ? holder->command : NULL);
		json_end("}");
	}
	json_end("]");
}

void
print_document(const Document *document)
{
	const VacuumSettings *settings = document->settings;
	const Results *results = document->results;
	TaskList tasks = list_outcomes(document->plan);
	int done = 0;

	for (int i = 0; i < tasks.count; i++)
		done += tasks.items[i].state == TASK_DONE;

	json_begin(NULL, "{");
	put_flag("complete", document->is_complete && !is_interrupted());
	put_flag("dry_run", settings->dry_run);
	put_flag("standby", document->server->is_standby);
	put_real("seconds", results->seconds);
	put_count("tables_done", done);
	put_count("tables_not_due", settings->due ? document->selection->not_due : UNKNOWN);
	put_rows(&results->total, results->total.is_reported || done == 0);
	put_flag("rows_estimated", results->total.is_estimate);
	put_count("wal_bytes", results->total.wal_bytes);
	put_flag("wal_of_whole_server", results->is_wal_of_whole_server);
	put_forecast(settings, total_forecast(&tasks));
	put_held(results);
	put_omissions("not_done", document->omissions);
	put_tables(document, &tasks);
	json_end("}");
	putchar('\n');
}
