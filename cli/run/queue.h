/*
 * queue.h
 *	  The work of a run, and the decisions about it: what next, with which
 *	  others, and with how many workers.  Nothing here talks to the server.
 */
#ifndef UPKEEP_RUN_QUEUE_H
#define UPKEEP_RUN_QUEUE_H

#include "run/task.h"

typedef struct Budget
{
	int jobs;	 /* statements at a time */
	int workers; /* the most for one statement */
} Budget;

typedef struct Queue
{
	TaskList tasks;
	int first_waiting; /* none is waiting before this one */
	int batch_limit;
	int unstarted;
	int64 unstarted_cost;
} Queue;

/* The queue takes only those tasks into account whose state is TASK_WAITING. */
extern Queue make_queue(TaskList tasks, const Server *server);
extern Task *next_task(Queue *queue);
extern void take_batch(Queue *queue, Task *first, int jobs, Batch *batch);
extern void put_back(Queue *queue, Task *task, TaskState state);

/* Ends a database's unstarted tasks, or only those without a table.  Returns how many. */
extern int end_database_tasks(Queue *queue, const Database *database, bool spares_tables,
							  TaskState state, const char *problem);

extern int budget_processes(Budget budget);
extern int choose_workers(const Queue *queue, const Task *task, Budget budget, int running_jobs,
						  int64 running_cost);

#endif
