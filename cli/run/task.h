/*
 * task.h
 *	  One piece of work for the server, and the statement that does a batch of them.
 */
#ifndef UPKEEP_RUN_TASK_H
#define UPKEEP_RUN_TASK_H

#include "catalog/tables.h"

/* A table of fewer pages than this shares its statement with others. */
#define SMALL_TABLE_PAGES 128

typedef enum TaskState
{
	TASK_WAITING,
	TASK_POSTPONED, /* it was locked, and now waits until the others have started */
	TASK_RUNNING,
	TASK_DONE,
	TASK_VANISHED,
	TASK_LOCKED,	  /* SKIP_LOCKED passed it over, or it gave way too often */
	TASK_FORBIDDEN,	  /* the server skipped it for want of a privilege */
	TASK_UNSUPPORTED, /* a foreign table whose wrapper takes no samples */
	TASK_FAILED,
	TASK_CANCELED
} TaskState;

typedef enum Verb
{
	VERB_VACUUM,
	VERB_ANALYZE
} Verb;

/* What the server has reported of a table's vacuum, with that of its TOAST table. */
typedef struct Yield
{
	bool is_reported;
	bool is_estimate; /* of the removed rows */
	int64 removed_rows;
	int64 kept_rows;   /* dead, but some snapshot may still need them */
	int64 pinned_rows; /* dead, but on a page that another session was using */
	int64 wal_bytes;
	uint32 cutoff; /* the removal cutoff, or 0 */
} Yield;

/* The pages that a vacuum is expected to read. */
typedef struct Forecast
{
	int64 stock_pages;
	int64 engine_pages;
	int64 index_pages; /* by either, beyond those of the table */
} Forecast;

/* A table to process, or without one, a statement for a whole database. */
typedef struct Task
{
	const Database *database;
	const Table *table;
	Verb verb;
	const char *options; /* for the parentheses, separated by commas */
	const char *target;
	const char *reason; /* why the table is due, or NULL */
	int64 pages;		/* that it will have to process */
	Forecast forecast;	/* for --dry-run */
	int useful_workers; /* or UNKNOWN if the statement takes no PARALLEL */
	bool runs_alone;
	bool keeps_its_turn; /* it waits for its lock, and is not postponed */

	/* What the text of the statement implies, so that nobody has to read it back. */
	bool skips_heap;	   /* set by rescue with PROCESS_MAIN false */
	bool skips_toast;	   /* set by rescue with PROCESS_TOAST false */
	bool has_token_target; /* it names a table only because it must name one */
	bool is_passed_on;	   /* Citus sends it to the table's shards, on every node */

	TaskState state;
	Yield yield; /* if the statement is VERBOSE */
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

/* Adds a VACUUM of a table, with the name and the number of workers that suit the server. */
extern Task *add_table_task(TaskList *tasks, const Server *server, const Table *table,
							const char *options, int64 pages, bool uses_engine);

/*
 * The task or statement that makes the server work out a database's frozen horizon again.
 * With is_passed_on, the other nodes of a Citus cluster do the same.
 */
extern void add_horizon_task(TaskList *tasks, const Server *server, const Database *database,
							 bool is_passed_on);
extern const char *horizon_statement(const Server *server);

extern bool is_unstarted(const Task *task);
extern int64 task_cost(const Task *task);
extern int64 total_pages(const TaskList *tasks);
extern void add_forecast(Forecast *total, Forecast part);
extern Forecast total_forecast(const TaskList *tasks);
extern const char *verb_name(Verb verb);
extern const char *batch_statement(const Batch *batch, int workers);
extern const char *describe_batch(const Batch *batch);

#endif
