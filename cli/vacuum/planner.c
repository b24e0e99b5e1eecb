/*
 * planner.c
 *	  Turns the selected tables into tasks.
 *
 * Each table normally gets a task of its own.  But before PostgreSQL 18, ANALYZE of
 * a partitioned table always analyzes every partition too.  We say that the parent
 * "covers" them.  A covered table's own analysis is held in reserve, and runs only
 * if the parent's fails.  That is common, because the parent's locks every
 * partition at once.  A distributed parent covers its partitions on any server, since
 * Citus would not send an ANALYZE ONLY to the shards.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "vacuum/planner.h"

typedef enum Work
{
	WORK_VACUUM, /* with ANALYZE, if that was asked for */
	WORK_VACUUM_UNANALYZED,
	WORK_ANALYZE
} Work;

typedef struct Planner
{
	const Server *server;
	Omissions *omissions;
	const VacuumSettings *settings;
	bool uses_engine;
	bool is_rough;
	const char *options[WORK_ANALYZE + 1][2]; /* for each kind of work, and with FREEZE added */
	int *parent_tasks; /* by a table's position in the selection: its task in plan.parents */
	Plan plan;
} Planner;

static void
skip_forbidden(Planner *planner, const Table *table)
{
	const Server *server = planner->server;

	if (table->is_catalog && planner->settings->tables.count == 0)
	{
		if (planner->plan.forbidden_catalogs++ == 0)
			note_omission(planner->omissions,
						  "System catalogs that this role may not vacuum are left to autovacuum.",
						  grant_for_table(server, table));
	}
	else if (planner->plan.forbidden++ < MOST_LISTED)
		note_omission(planner->omissions,
					  format("This role may not vacuum %s.", shown_table_name(table)),
					  grant_for_table(server, table));
}

static bool
goes_with_head(const Selected *selected)
{
	return selected->head != NULL && selected->table->may_vacuum &&
		   strcmp(selected->columns, selected->head->columns) == 0;
}

static bool
is_analyzed_as_parent(const Planner *planner, const Selected *selected)
{
	return selected->table->is_partitioned && wants_analysis(planner->settings) &&
		   !selected->is_covered && !selected->is_above_excluded &&
		   !(planner->is_rough && selected->skips_rough_stages);
}

/* Returns the highest parent whose ANALYZE does all that this table's would, or NULL. */
static const Selected *
find_cover(const Planner *planner, const Selected *selected)
{
	const VacuumSettings *settings = planner->settings;
	const Table *table = selected->table;
	const Selected *cover = NULL;

	if (planner->server->features.only && !selected->is_passed_on)
		return NULL;

	/*
	 * Parents are analyzed last.  A plain partition's analysis waits for that only
	 * if the user named tables, and there is no time limit that could come first.
	 */
	if (!table->is_partitioned && !table->is_foreign &&
		(settings->tables.count == 0 || settings->time_limit > 0))
		return NULL;

	for (const Selected *above = selected->parent; above != NULL; above = above->parent)
		if (is_analyzed_as_parent(planner, above) && is_permitted(above->table) &&
			!goes_with_head(above) && strcmp(above->columns, selected->columns) == 0)
			cover = above;
	return cover;
}

static const char *
name_without_only(const Table *table)
{
	return format("%s.%s", sql_identifier(table->schema), sql_identifier(table->name));
}

/* The statement's PARALLEL holds for each shard or chunk, so the empty table's size must not set
 * it. */
static void
widen_task(const Planner *planner, const Selected *selected, Task *task)
{
	if (selected->forgoes_only)
		task->target = name_without_only(selected->table);
	task->is_passed_on = selected->is_passed_on;
	task->useful_workers = selected->is_passed_on ? planner->settings->workers : UNKNOWN;
	task->runs_alone = true;
}

static Task *
add_task(const Planner *planner, TaskList *tasks, const Selected *selected, Work work)
{
	const Table *table = selected->table;
	bool is_analysis = work == WORK_ANALYZE;
	Task *task =
		add_table_task(tasks, planner->server, table, planner->options[work][selected->need.freeze],
					   table_pages(table) + selected->covered_pages, planner->uses_engine);

	if (selected->spread != NULL)
		widen_task(planner, selected, task);
	task->target =
		format("%s%s", task->target, work == WORK_VACUUM_UNANALYZED ? "" : selected->columns);
	task->reason = selected->need.reason;
	task->forecast = selected->forecast;
	task->verb = is_analysis ? VERB_ANALYZE : VERB_VACUUM;
	if (is_analysis || planner->settings->full)
		task->useful_workers = UNKNOWN;
	task->runs_alone |= planner->settings->full || table->is_partitioned || table->is_foreign;
	task->keeps_its_turn = planner->settings->full;
	return task;
}

/* Adds one statement on the head, from which the server finds the rest of the family by itself. */
static void
add_family_task(Planner *planner, const Selected *head)
{
	Task *task = add_task(planner, &planner->plan.tables, head,
						  planner->settings->analyze_only ? WORK_ANALYZE : WORK_VACUUM);

	task->target = format("%s%s", name_without_only(head->table), head->columns);
	task->pages = head->family_pages;
	task->forecast = head->family_forecast;
	task->useful_workers = UNKNOWN;
	task->runs_alone = true;
}

static void
add_reserve(Planner *planner, const Selected *selected, const Selected *cover, bool is_vacuumed)
{
	Plan *plan = &planner->plan;
	int position = plan->reserves.count;

	if (is_vacuumed)
		add_task(planner, &plan->tables, selected, WORK_VACUUM_UNANALYZED);
	add_task(planner, &plan->reserves, selected, WORK_ANALYZE);
	*append_item(plan->covers, position) = (Cover){planner->parent_tasks[cover->position],
												   is_vacuumed ? plan->tables.count - 1 : UNKNOWN};
}

static void
plan_table(Planner *planner, const Selected *selected)
{
	const Table *table = selected->table;
	const Selected *cover = find_cover(planner, selected);
	bool is_vacuumed = selected->need.vacuum && !table->is_partitioned && !table->is_foreign;

	if (selected->is_covered || (planner->is_rough && selected->skips_rough_stages))
		return;
	if (goes_with_head(selected))
	{
		if (selected->head == selected)
			add_family_task(planner, selected);
		return;
	}
	if (table->is_partitioned && !is_analyzed_as_parent(planner, selected))
		return;

	if (!is_permitted(table))
		skip_forbidden(planner, table);
	else if (cover != NULL)
		add_reserve(planner, selected, cover, is_vacuumed);
	else if (!table->is_partitioned) /* plan_parent has seen to the others */
		add_task(planner, &planner->plan.tables, selected,
				 !is_vacuumed			 ? WORK_ANALYZE :
				 selected->need.analysis ? WORK_VACUUM :
										   WORK_VACUUM_UNANALYZED);
}

static void
plan_parent(Planner *planner, const Selected *selected)
{
	if (selected->is_above_excluded && !selected->is_covered)
		note_omission(planner->omissions,
					  format("%s was not analyzed: %s, that would analyze its "
							 "excluded partitions too.",
							 shown_table_name(selected->table),
							 selected->is_passed_on ? "with Citus" : "before PostgreSQL 18"),
					  NULL);
	if (!is_analyzed_as_parent(planner, selected) || !is_permitted(selected->table) ||
		goes_with_head(selected) || find_cover(planner, selected) != NULL)
		return;
	planner->parent_tasks[selected->position] = planner->plan.parents.count;
	add_task(planner, &planner->plan.parents, selected, WORK_ANALYZE);
}

static const char *
options_for_work(const Server *server, VacuumSettings settings, Work work, bool freezes)
{
	settings.freeze |= freezes;
	settings.analyze &= work == WORK_VACUUM;

	/* The server refuses BUFFER_USAGE_LIMIT in a VACUUM FULL that has no ANALYZE. */
	if (settings.full && work == WORK_VACUUM_UNANALYZED)
		settings.buffer_usage_limit = NULL;
	return statement_options(&settings, server, work == WORK_ANALYZE);
}

Plan
make_plan(const Server *server, const VacuumSettings *settings, const Selection *selection,
		  bool uses_engine, bool is_rough, Omissions *omissions)
{
	Planner planner = {
		.server = server,
		.settings = settings,
		.uses_engine = uses_engine,
		.is_rough = is_rough,
		.omissions = omissions,
		.parent_tasks = scratch_zeroed(selection->count * sizeof(int)),
	};

	for (Work work = 0; work <= WORK_ANALYZE; work++)
	{
		planner.options[work][false] = options_for_work(server, *settings, work, false);
		planner.options[work][true] = options_for_work(server, *settings, work, true);
	}
	for (int i = 0; i < selection->count; i++)
		plan_parent(&planner, selection->items[i]);
	for (int i = 0; i < selection->count; i++)
		plan_table(&planner, selection->items[i]);
	return planner.plan;
}

void
run_plan(Runner *runner, const Plan *plan)
{
	run_tasks(runner, plan->tables);
	run_tasks(runner, plan->parents);

	for (int i = 0; i < plan->reserves.count; i++)
		if (plan->parents.items[plan->covers[i].parent_task].state == TASK_DONE)
			plan->reserves.items[i].state = TASK_DONE;
	if (plan->reserves.count > 0)
		run_tasks(runner, plan->reserves);
}

TaskList
list_outcomes(const Plan *plan)
{
	int most = plan->tables.count + plan->reserves.count + plan->parents.count;
	TaskList all = {.items = scratch_zeroed(Max(most, 1) * sizeof(Task))};

	for (int i = 0; i < plan->tables.count; i++)
		all.items[all.count++] = plan->tables.items[i];
	for (int i = 0; i < plan->reserves.count; i++)
	{
		int vacuum = plan->covers[i].vacuum_task;

		if (vacuum == UNKNOWN)
			all.items[all.count++] = plan->reserves.items[i];
		else if (all.items[vacuum].state == TASK_DONE)
		{
			all.items[vacuum] = plan->reserves.items[i];
			all.items[vacuum].yield = plan->tables.items[vacuum].yield;
		}
	}
	for (int i = 0; i < plan->parents.count; i++)
		all.items[all.count++] = plan->parents.items[i];
	return all;
}

bool
is_plan_done(const Plan *plan)
{
	TaskList outcomes = list_outcomes(plan);

	for (const Task *task = outcomes.items; task < outcomes.items + outcomes.count; task++)
	{
		Assert(task->state != TASK_RUNNING);
		if (task->state != TASK_DONE && task->state != TASK_VANISHED &&
			task->state != TASK_UNSUPPORTED)
			return false;
	}
	return true;
}
