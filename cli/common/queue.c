/*
 * queue.c
 *	  Decides what runs next, with which others, and with how many workers.
 *
 * Small tables share a statement.  That saves a round trip each, and on servers
 * without SKIP_DATABASE_STATS, a scan of pg_class each.
 */
#include "postgres_fe.h"

#include <math.h>

#include "common/queue.h"
#include "common/quote.h"
#include "common/scratch.h"
#include "common/units.h"

#define BATCH_TABLES 64

/* What any table costs besides its pages. */
#define TABLE_COST_IN_PAGES 32

/* Where each statement scans pg_class, batches grow so that a run stays linear. */
#define MOST_CATALOG_SCANS 100

/* How far a batch looks for members, in batch sizes. */
#define BATCH_REACH 16

/* The default of pg_upkeep.min_parallel_size.  Less is not worth a share of the budget. */
#define ENGINE_PARALLEL_BYTES (8 * 1024 * 1024)

/* A small catalog that every database has. */
#define HORIZON_TABLE "pg_catalog.pg_am"

Task *
add_table_task(TaskList *tasks, const Server *server, const Table *table, const char *options,
			   int64 pages, bool uses_engine)
{
	Task *task = append_item(tasks->items, tasks->count);
	bool only = server->features.only && (table->has_children || table->is_partitioned);

	task->database = table->database;
	task->table = table;
	task->verb = "VACUUM";
	task->options = options;
	task->target = format("%s%s.%s", only ? "ONLY " : "", sql_identifier(table->schema),
						  sql_identifier(table->name));
	task->pages = pages;
	task->runs_alone = pages >= SMALL_TABLE_PAGES;

	/* Stock VACUUM has work for one process an index. */
	if (!task->runs_alone)
		task->useful_workers = 0;
	else if (uses_engine && !table->is_catalog &&
			 pages * server->block_size >= ENGINE_PARALLEL_BYTES)
		task->useful_workers =
			Min(pages * server->block_size / ENGINE_PARALLEL_BYTES, PG_INT16_MAX);
	else
		task->useful_workers = Max(table->index_count - 1, 0);

	/*
	 * Citus locks all the tables of a statement, and then vacuums their shards in
	 * other sessions.  It would wait for ever for a shard that the statement names.
	 */
	task->runs_alone |= table->is_beside_citus;
	return task;
}

/* Older servers do it at the end of any VACUUM, even one that skips its table. */
static Task
horizon_task(const Server *server, const Database *database)
{
	bool has_option = server->features.skip_database_stats;

	return (Task){
		.database = database,
		.verb = "VACUUM",
		.options = has_option ? "ONLY_DATABASE_STATS" : "SKIP_LOCKED, TRUNCATE false",
		.target = has_option ? "" : HORIZON_TABLE,
		.useful_workers = UNKNOWN,
		.runs_alone = true,
		.keeps_its_turn = true,
	};
}

void
add_horizon_task(TaskList *tasks, const Server *server, const Database *database)
{
	*append_item(tasks->items, tasks->count) = horizon_task(server, database);
}

const char *
horizon_statement(const Server *server)
{
	Task task = horizon_task(server, NULL);
	Task *only = &task;

	return batch_statement(&(Batch){.tasks = &only, .count = 1}, 0);
}

int64
task_cost(const Task *task)
{
	return task->pages + TABLE_COST_IN_PAGES;
}

Queue
make_queue(TaskList tasks, const Server *server)
{
	Queue queue = {.tasks = tasks, .batch_limit = BATCH_TABLES};

	if (!server->features.skip_database_stats)
		queue.batch_limit = Max(BATCH_TABLES, tasks.count / MOST_CATALOG_SCANS);
	for (int i = 0; i < tasks.count; i++)
	{
		if (tasks.items[i].state != TASK_WAITING)
			continue;
		queue.unstarted++;
		queue.unstarted_cost += task_cost(&tasks.items[i]);
	}
	return queue;
}

Task *
next_task(Queue *queue)
{
	Task *tasks = queue->tasks.items;

	for (; queue->first_waiting < queue->tasks.count; queue->first_waiting++)
		if (tasks[queue->first_waiting].state == TASK_WAITING)
			return &tasks[queue->first_waiting];
	for (int i = 0; i < queue->tasks.count && queue->unstarted > 0; i++)
		if (tasks[i].state == TASK_DEFERRED)
			return &tasks[i];
	return NULL;
}

static void
take_task(Queue *queue, Task *task, Batch *batch)
{
	task->state = TASK_RUNNING;
	queue->unstarted--;
	queue->unstarted_cost -= task_cost(task);
	batch->tasks[batch->count++] = task;
	batch->cost += task_cost(task);
}

static bool
can_join(const Task *first, const Task *other)
{
	return other->state == TASK_WAITING && !other->runs_alone &&
		   other->database == first->database && strcmp(other->verb, first->verb) == 0 &&
		   strcmp(other->options, first->options) == 0;
}

/* The batch must have room for batch_limit tasks.  Near the end it leaves some for other jobs. */
void
take_batch(Queue *queue, Task *first, int jobs, Batch *batch)
{
	int limit =
		first->runs_alone ? 1 : Min(queue->batch_limit, (queue->unstarted + jobs - 1) / jobs);
	int position = first - queue->tasks.items;
	int end = Min(queue->tasks.count, position + (int64) limit * BATCH_REACH);

	batch->count = 0;
	batch->cost = 0;
	take_task(queue, first, batch);
	while (++position < end && batch->count < limit)
		if (can_join(first, &queue->tasks.items[position]))
			take_task(queue, &queue->tasks.items[position], batch);
}

void
put_back(Queue *queue, Task *task, TaskState state)
{
	task->state = state;
	queue->unstarted++;
	queue->unstarted_cost += task_cost(task);
	queue->first_waiting = Min(queue->first_waiting, task - queue->tasks.items);
}

const char *
batch_statement(const Batch *batch, int workers)
{
	const Task *first = batch->tasks[0];
	const char *options = first->options;
	PQExpBuffer sql = scratch_buffer();

	if (first->useful_workers != UNKNOWN)
		options = format("%s%sPARALLEL %d", options, options[0] != '\0' ? ", " : "", workers);
	appendPQExpBufferStr(sql, first->verb);
	if (options[0] != '\0')
		appendPQExpBuffer(sql, " (%s)", options);
	for (int i = 0; i < batch->count && first->target[0] != '\0'; i++)
		appendPQExpBuffer(sql, "%s %s", i > 0 ? "," : "", batch->tasks[i]->target);
	return sql->data;
}

/* Enough for every job, and for one job with all its workers. */
int
budget_processes(Budget budget)
{
	return Max(budget.jobs, 1 + budget.workers);
}

/*
 * Separate tables scale better than workers do, so a table gets only its share
 * of the work that is left, and the processes that no job could use.
 */
int
choose_workers(const Queue *queue, const Task *task, Budget budget, int running_jobs,
			   int64 running_cost)
{
	int processes = budget_processes(budget);
	int by_work =
		lround((double) processes * task_cost(task) / (queue->unstarted_cost + running_cost));
	int by_jobs = processes / Min(budget.jobs, queue->unstarted + running_jobs);
	int workers = Min(Max(by_work, by_jobs) - 1, budget.workers);

	return Max(Min(workers, task->useful_workers), 0);
}
