/*
 * task.c
 *	  One piece of work for the server, and the statement that does a batch of them.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "catalog/engine.h"
#include "run/task.h"

/* The fixed cost of processing a table, expressed in pages. */
#define TABLE_COST_IN_PAGES 32

/* This catalog is small, and every database has it. */
#define HORIZON_TABLE "pg_catalog.pg_am"

Task *
add_table_task(TaskList *tasks, const Server *server, const Table *table, const char *options,
			   int64 pages, bool uses_engine)
{
	Task *task = append_item(tasks->items, tasks->count);

	/* ONLY also keeps Citus from sending the statement to other nodes. */
	bool only = server->features.only &&
				(table->has_children || table->is_partitioned || table->is_beside_citus);

	task->database = table->database;
	task->table = table;
	task->verb = VERB_VACUUM;
	task->options = options;
	task->target = format("%s%s.%s", only ? "ONLY " : "", sql_identifier(table->schema),
						  sql_identifier(table->name));
	task->pages = pages;
	task->runs_alone = pages >= SMALL_TABLE_PAGES;

	/* Stock VACUUM can use one process for each index, and the leader is one of them. */
	if (!task->runs_alone)
		task->useful_workers = 0;
	else if (uses_engine && engine_workers(server, table, pages) > 0)
		task->useful_workers = engine_workers(server, table, pages);
	else
		task->useful_workers = Max(table->index_count - 1, 0);

	/*
	 * Citus locks all the tables of a statement, and then vacuums their shards in
	 * other sessions.  It would wait for ever for a shard that the statement names.
	 */
	task->runs_alone |= table->is_beside_citus;
	return task;
}

/*
 * Before PostgreSQL 16, no option asks only for the database's frozen horizon to be
 * updated.  But any VACUUM updates it at its end, even one that skips its table.
 * Citus sends a statement without a table to every node, so one that is to stay here
 * names a table too.
 */
static Task
horizon_task(const Server *server, const Database *database, bool is_passed_on)
{
	bool has_option = server->features.skip_database_stats && (is_passed_on || !server->has_citus);

	return (Task){
		.database = database,
		.verb = VERB_VACUUM,
		.options = has_option ? "ONLY_DATABASE_STATS" : "SKIP_LOCKED, TRUNCATE false",
		.target = has_option ? "" : HORIZON_TABLE,
		.has_token_target = !has_option,
		.useful_workers = UNKNOWN,
		.runs_alone = true,
		.keeps_its_turn = true,
	};
}

void
add_horizon_task(TaskList *tasks, const Server *server, const Database *database, bool is_passed_on)
{
	*append_item(tasks->items, tasks->count) = horizon_task(server, database, is_passed_on);
}

const char *
horizon_statement(const Server *server)
{
	Task task = horizon_task(server, NULL, false);
	Task *only = &task;

	return batch_statement(&(Batch){.tasks = &only, .count = 1}, 0);
}

int64
task_cost(const Task *task)
{
	return task->pages + TABLE_COST_IN_PAGES;
}

bool
is_unstarted(const Task *task)
{
	return task->state == TASK_WAITING || task->state == TASK_POSTPONED;
}

int64
total_pages(const TaskList *tasks)
{
	int64 pages = 0;

	for (int i = 0; i < tasks->count; i++)
		pages += tasks->items[i].pages;
	return pages;
}

void
add_forecast(Forecast *total, Forecast part)
{
	total->stock_pages += part.stock_pages;
	total->engine_pages += part.engine_pages;
	total->index_pages += part.index_pages;
}

Forecast
total_forecast(const TaskList *tasks)
{
	Forecast total = {0};

	for (int i = 0; i < tasks->count; i++)
		add_forecast(&total, tasks->items[i].forecast);
	return total;
}

const char *
verb_name(Verb verb)
{
	return verb == VERB_ANALYZE ? "ANALYZE" : "VACUUM";
}

const char *
batch_statement(const Batch *batch, int workers)
{
	const Task *first = batch->tasks[0];
	const char *options = first->options;
	PQExpBuffer sql = scratch_buffer();

	/* A statement without a table would vacuum all of them. */
	Assert(batch->count > 0 && (first->table == NULL || first->target[0] != '\0'));
	if (first->useful_workers != UNKNOWN)
		options = format("%s%sPARALLEL %d", options, options[0] != '\0' ? ", " : "", workers);
	appendPQExpBufferStr(sql, verb_name(first->verb));
	if (options[0] != '\0')
		appendPQExpBuffer(sql, " (%s)", options);
	for (int i = 0; i < batch->count && first->target[0] != '\0'; i++)
		appendPQExpBuffer(sql, "%s %s", i > 0 ? "," : "", batch->tasks[i]->target);
	return sql->data;
}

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
