/*
 * queue.c
 *	  Decides what runs next, with which others, and with how many workers.
 *
 * Small tables share a statement.  That saves a round trip each, and on servers
 * without SKIP_DATABASE_STATS, a scan of pg_class each.
 */
#include "postgres_fe.h"

#include <math.h>

#include "run/queue.h"

#define BATCH_TABLES 64

/*
 * Before PostgreSQL 16 each VACUUM statement scans pg_class.  There batches grow
 * with the number of tables, so that a run needs about this many scans at most.
 */
#define MOST_CATALOG_SCANS 100

/* A batch looks for its members among the next tasks, up to this many times its size. */
#define BATCH_REACH 16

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
		if (tasks[i].state == TASK_POSTPONED)
			return &tasks[i];
	return NULL;
}

static void
remove_task(Queue *queue, Task *task, TaskState state)
{
	Assert(is_unstarted(task) && queue->unstarted > 0);
	task->state = state;
	queue->unstarted--;
	queue->unstarted_cost -= task_cost(task);
}

static void
take_task(Queue *queue, Task *task, Batch *batch)
{
	Assert(batch->count < queue->batch_limit);
	remove_task(queue, task, TASK_RUNNING);
	batch->tasks[batch->count++] = task;
	batch->cost += task_cost(task);
}

static bool
can_join(const Task *first, const Task *other)
{
	return other->state == TASK_WAITING && !other->runs_alone &&
		   other->database == first->database && other->verb == first->verb &&
		   strcmp(other->options, first->options) == 0;
}

/*
 * Fills an empty batch.  Near the end of the queue it takes fewer tasks, to leave
 * some for other jobs.
 */
void
take_batch(Queue *queue, Task *first, int jobs, Batch *batch)
{
	int limit =
		first->runs_alone ? 1 : Min(queue->batch_limit, (queue->unstarted + jobs - 1) / jobs);
	int position = first - queue->tasks.items;
	int end = Min(queue->tasks.count, position + (int64) limit * BATCH_REACH);

	Assert(batch->count == 0 && jobs > 0);
	Assert(first->table != NULL || (first->runs_alone && first->keeps_its_turn));
	batch->cost = 0;
	take_task(queue, first, batch);
	while (++position < end && batch->count < limit)
		if (can_join(first, &queue->tasks.items[position]))
			take_task(queue, &queue->tasks.items[position], batch);
}

void
put_back(Queue *queue, Task *task, TaskState state)
{
	Assert(task->state == TASK_RUNNING && (state == TASK_WAITING || state == TASK_POSTPONED));
	task->state = state;
	queue->unstarted++;
	queue->unstarted_cost += task_cost(task);
	queue->first_waiting = Min(queue->first_waiting, task - queue->tasks.items);
}

int
end_database_tasks(Queue *queue, const Database *database, bool spares_tables, TaskState state,
				   const char *problem)
{
	int count = 0;

	for (Task *task = queue->tasks.items; task < queue->tasks.items + queue->tasks.count; task++)
	{
		if (task->database != database || !is_unstarted(task) ||
			(spares_tables && task->table != NULL))
			continue;
		remove_task(queue, task, state);
		task->problem = problem;
		count++;
	}
	return count;
}

/* The number of processes allows for all the jobs, or for one job with all its workers. */
int
budget_processes(Budget budget)
{
	return Max(budget.jobs, 1 + budget.workers);
}

/*
 * Jobs on separate tables scale better than workers on one.  So a table gets
 * processes only in proportion to its share of the remaining work, or if there are
 * too few tasks left to use them as jobs.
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
