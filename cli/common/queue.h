/*
 * queue.h
 *	  The work of a run, and the decisions about it: what next, with which
 *	  others, and with how many workers.  Nothing here talks to the server.
 */
#ifndef UPKEEP_QUEUE_H
#define UPKEEP_QUEUE_H

#include "common/tables.h"

/* Below this, a table shares its statement with others. */
#define SMALL_TABLE_PAGES 128

typedef enum TaskState
{
	TASK_WAITING,
	TASK_DEFERRED, /* it was locked, and now waits until the others have started */
	TASK_RUNNING,
	TASK_DONE,
	TASK_VANISHED,
	TASK_LOCKED,	  /* SKIP_LOCKED passed it over, or it gave way too often */
	TASK_FORBIDDEN,	  /* the server skipped it for want of a privilege */
	TASK_UNSUPPORTED, /* a foreign table whose wrapper takes no samples */
	TASK_FAILED,
	TASK_CANCELED
} TaskState;

/* A table to process, or without one, a statement for a whole database. */
typedef struct Task
{
	const Database *database;
	const Table *table;
	const char *verb;
	const char *options; /* for the parentheses, separated by commas */
	const char *target;
	int64 pages;		/* of work */
	int useful_workers; /* or UNKNOWN if the statement takes no PARALLEL */
	bool runs_alone;
	bool keeps_its_turn; /* waits for its lock, and is not deferred */

	TaskState state;
	int times_given_way;
	const char *problem; /* printable */
} Task;

typedef struct TaskList
{
	Task *items;
	int count;
} TaskList;

/* The tasks of one statement.  They share a database and options. */
typedef struct Batch
{
	Task **tasks;
	int count;
	int64 cost;
} Batch;

typedef struct Budget
{
	int jobs;	 /* statements at a time */
	int workers; /* for one of them */
} Budget;

typedef struct Queue
{
	TaskList tasks;
	int first_waiting; /* none is waiting before this one */
	int batch_limit;
	int unstarted;
	int64 unstarted_cost;
} Queue;

/* A task for a table, with the name and the parallelism that suit the server. */
extern Task *add_table_task(TaskList *tasks, const Server *server, const Table *table,
							const char *options, int64 pages, bool uses_engine);

/* A task that makes the server work out the database's age again. */
extern void add_horizon_task(TaskList *tasks, const Server *server, const Database *database);
extern const char *horizon_statement(const Server *server);

/* Of the tasks that are waiting. */
extern Queue make_queue(TaskList tasks, const Server *server);
extern int64 task_cost(const Task *task);
extern Task *next_task(Queue *queue);
extern void take_batch(Queue *queue, Task *first, int jobs, Batch *batch);
extern void put_back(Queue *queue, Task *task, TaskState state);
extern const char *batch_statement(const Batch *batch, int workers);

extern int budget_processes(Budget budget);
extern int choose_workers(const Queue *queue, const Task *task, Budget budget, int running_jobs,
						  int64 running_cost);

#endif
