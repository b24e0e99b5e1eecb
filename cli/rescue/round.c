/*
 * round.c
 *	  Plans one round of a rescue: the work that gets every database past one line.
 */
#include "postgres_fe.h"

#include "base/interrupt.h"
#include "base/scratch.h"
#include "rescue/round.h"

/* No table is tried twice, since a second VACUUM would fail or fall short in the same way. */
static bool
needs_vacuum(const Campaign *campaign, const Table *table, const Storage *storage, Line line)
{
	return OidIsValid(storage->oid) &&
		   is_behind(&campaign->situation->ages, storage->xid_age, storage->mxid_age, line) &&
		   find_attempt(campaign->attempts, table->database, storage->oid) == NULL;
}

/*
 * A transaction pooler loses the settings that make VACUUM freeze enough, so there
 * we say FREEZE.
 */
static const char *
rescue_options(const Campaign *campaign, bool heap, bool toast)
{
	const Features *features = &campaign->situation->server->features;

	return format("%sINDEX_CLEANUP false, TRUNCATE false%s%s%s%s%s",
				  campaign->sessions->is_pooled ? "FREEZE, " : "",
				  heap ? "" : ", PROCESS_MAIN false", toast ? "" : ", PROCESS_TOAST false",
				  features->buffer_usage_limit ? ", BUFFER_USAGE_LIMIT 0" : "",
				  features->skip_database_stats ? ", SKIP_DATABASE_STATS" : "",
				  campaign->settings->verbose ? ", VERBOSE" : "");
}

static void
add_rescue_task(const Campaign *campaign, const Table *table, Line line, TaskList *tasks)
{
	bool heap = needs_vacuum(campaign, table, &table->heap, line);
	bool toast = needs_vacuum(campaign, table, &table->toast, line);
	bool uses_engine = campaign->sessions->uses_engine;
	Task *task;

	if (!(heap || toast) || !is_permitted(table))
		return;

	/* Small parts are never left out, so small tables get equal options and can be batched. */
	heap |= table->heap.pages < SMALL_TABLE_PAGES ||
			!campaign->situation->server->features.process_main;
	toast |= table->toast.pages < SMALL_TABLE_PAGES;

	task = add_table_task(
		tasks, campaign->situation->server, table, rescue_options(campaign, heap, toast),
		(heap ? unfrozen_pages(&table->heap) : 0) + (toast ? unfrozen_pages(&table->toast) : 0),
		uses_engine);
	task->skips_heap = !heap;
	task->skips_toast = !toast;

	/* Stock VACUUM's workers only process indexes, which a rescue leaves alone. */
	if (!uses_engine)
		task->useful_workers = 0;
}

static int
compare_pages(const Task *a, const Task *b)
{
	return (a->pages < b->pages) - (a->pages > b->pages);
}

static int
compare_by_xid_age(const void *left, const void *right)
{
	int64 difference =
		table_xid_age(((const Task *) right)->table) - table_xid_age(((const Task *) left)->table);

	return difference != 0 ? (difference > 0 ? 1 : -1) : compare_pages(left, right);
}

static int
compare_by_mxid_age(const void *left, const void *right)
{
	int64 difference = table_mxid_age(((const Task *) right)->table) -
					   table_mxid_age(((const Task *) left)->table);

	return difference != 0 ? (difference > 0 ? 1 : -1) : compare_pages(left, right);
}

static bool
are_multixacts_scarcer(const Ages *ages)
{
	return Max(ages->mxid_age, (double) ages->members / ages->member_limit * STOP_AGE) >
		   ages->xid_age;
}

/*
 * No database gets younger until the whole round has ended.  A table with more than
 * one job's share of the work decides when that is, so such tables start first.
 */
static void
start_longest_early(TaskList *tasks, int jobs)
{
	int64 total = 0;
	int moved = 0;

	for (int i = 0; i < tasks->count; i++)
		total += task_cost(&tasks->items[i]);
	for (int i = 0; i < tasks->count; i++)
	{
		Task task = tasks->items[i];

		if (!task.runs_alone || task_cost(&task) * jobs <= total)
			continue;
		memmove(&tasks->items[moved + 1], &tasks->items[moved], (i - moved) * sizeof(Task));
		tasks->items[moved++] = task;
	}
}

Round
plan_round(const Campaign *campaign, Line line)
{
	Situation *situation = campaign->situation;
	TaskList tasks = {0};
	TaskList databases = {0};

	for (int i = 0; i < situation->ages.database_count && !is_interrupted(); i++)
	{
		const Database *database = &situation->ages.databases[i];
		TableList tables = {0};

		if (!is_database_behind(&situation->ages, database, line) ||
			!read_tables_behind(situation, database, line, &tables))
			continue;
		add_horizon_task(&databases, situation->server, database, false);
		for (int j = 0; j < tables.count; j++)
			add_rescue_task(campaign, &tables.items[j], line, &tasks);
	}
	if (tasks.count > 0)
		qsort(tasks.items, tasks.count, sizeof(Task),
			  are_multixacts_scarcer(&situation->ages) ? compare_by_mxid_age : compare_by_xid_age);
	start_longest_early(&tasks, campaign->settings->budget.jobs);
	return (Round){tasks, databases};
}
