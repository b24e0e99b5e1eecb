/*
 * planner.c
 *	  Turns the selected tables into tasks.
 *
 * Each table normally gets a task of its own.  But before PostgreSQL 18, ANALYZE
 * of a partitioned table cannot be kept from analyzing every partition too.  An
 * analysis that is so covered is held in reserve, and runs only if the parent's
 * did not succeed, which is common: that takes a lock on every partition at once.
 */
#include "postgres_fe.h"

#include "common/display.h"
#include "common/layout.h"
#include "common/quote.h"
#include "common/scratch.h"
#include "common/units.h"
#include "vacuum/planner.h"

typedef struct Planner
{
	Server *server;
	const VacuumSettings *settings;
	bool uses_engine;
	bool is_rough;
	const char *vacuum_options;
	const char *unanalyzed_options;
	const char *analyze_options;
	Plan plan;
} Planner;

static bool
is_permitted(const Table *table)
{
	return table->may_vacuum && table->may_use_schema;
}

static void
note_forbidden(Planner *planner, const Table *table)
{
	Server *server = planner->server;

	if (table->is_catalog && planner->settings->tables.count == 0)
	{
		if (planner->plan.forbidden_catalogs++ == 0)
			note_gap(server,
					 "System catalogs that this role may not vacuum are left to autovacuum.",
					 grant_for_table(server, table));
	}
	else if (planner->plan.forbidden++ < MOST_LISTED)
		note_gap(server, format("This role may not vacuum %s.", shown_table_name(table)),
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
		   !selected->is_above_excluded && !(planner->is_rough && selected->skips_rough_stages);
}

/* The highest parent whose ANALYZE does all that this table's would, or NULL. */
static const Selected *
find_cover(const Planner *planner, const Selected *selected)
{
	const VacuumSettings *settings = planner->settings;
	const Table *table = selected->table;
	const Selected *cover = NULL;

	if (planner->server->features.only)
		return NULL;

	/* Unless it was asked for, a parent's turn comes last, and no partition waits for that. */
	if (!table->is_partitioned && !table->is_foreign &&
		(settings->tables.count == 0 || settings->time_limit > 0))
		return NULL;

	for (const Selected *above = selected->parent; above != NULL; above = above->parent)
		if (is_analyzed_as_parent(planner, above) && is_permitted(above->table) &&
			!goes_with_head(above) && strcmp(above->columns, selected->columns) == 0)
			cover = above;
	return cover;
}

static Task *
add_task(const Planner *planner, TaskList *tasks, const Selected *selected, const char *options)
{
	const Table *table = selected->table;
	bool is_analysis = options == planner->analyze_options;
	Task *task = add_table_task(tasks, planner->server, table, options, table_pages(table),
								planner->uses_engine);

	task->target = format("%s%s", task->target,
						  options == planner->unanalyzed_options ? "" : selected->columns);
	task->verb = is_analysis ? "ANALYZE" : "VACUUM";
	if (is_analysis || planner->settings->full)
		task->useful_workers = UNKNOWN;
	task->runs_alone |= planner->settings->full || table->is_partitioned || table->is_foreign;
	task->keeps_its_turn = planner->settings->full;
	return task;
}

/* One statement, in which the server finds the rest of the family by itself. */
static void
add_family_task(Planner *planner, const Selected *head)
{
	const Table *table = head->table;
	Task *task = add_task(planner, &planner->plan.tables, head,
						  planner->settings->analyze_only ? planner->analyze_options :
															planner->vacuum_options);

	task->target = format("%s.%s%s", sql_identifier(table->schema), sql_identifier(table->name),
						  head->columns);
	task->pages = head->family_pages;
	task->useful_workers = UNKNOWN;
	task->runs_alone = true;
}

static void
add_reserve(Planner *planner, const Selected *selected, const Selected *cover, bool is_vacuumed)
{
	Plan *plan = &planner->plan;
	int position = plan->reserves.count;

	if (is_vacuumed)
		add_task(planner, &plan->tables, selected, planner->unanalyzed_options);
	add_task(planner, &plan->reserves, selected, planner->analyze_options);
	*append_item(plan->covers, position) =
		(Cover){cover->parent_task, is_vacuumed ? plan->tables.count - 1 : UNKNOWN};
}

static void
plan_table(Planner *planner, const Selected *selected)
{
	const Table *table = selected->table;
	const Selected *cover = find_cover(planner, selected);
	bool is_vacuumed =
		!planner->settings->analyze_only && !table->is_partitioned && !table->is_foreign;

	if (planner->is_rough && selected->skips_rough_stages)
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
		note_forbidden(planner, table);
	else if (cover != NULL)
		add_reserve(planner, selected, cover, is_vacuumed);
	else if (!table->is_partitioned) /* plan_parent has seen to the others */
		add_task(planner, &planner->plan.tables, selected,
				 is_vacuumed ? planner->vacuum_options : planner->analyze_options);
}

static void
plan_parent(Planner *planner, Selected *selected)
{
	if (selected->is_above_excluded)
		note_gap(planner->server,
				 format("%s was not analyzed: before PostgreSQL 18, that would analyze its "
						"partitions in an excluded schema too.",
						shown_table_name(selected->table)),
				 NULL);
	if (!is_analyzed_as_parent(planner, selected) || !is_permitted(selected->table) ||
		goes_with_head(selected) || find_cover(planner, selected) != NULL)
		return;
	selected->parent_task = planner->plan.parents.count;
	add_task(planner, &planner->plan.parents, selected, planner->analyze_options);
}

Plan
make_plan(Server *server, const VacuumSettings *settings, const Selection *selection,
		  bool uses_engine, bool is_rough)
{
	Planner planner = {
		.server = server, .settings = settings, .uses_engine = uses_engine, .is_rough = is_rough};
	VacuumSettings unanalyzed = *settings;

	/* Without ANALYZE, VACUUM FULL takes no ring. */
	unanalyzed.analyze = false;
	if (settings->full)
		unanalyzed.buffer_usage_limit = NULL;
	planner.unanalyzed_options = statement_options(&unanalyzed, server, false);
	planner.vacuum_options = statement_options(settings, server, false);
	planner.analyze_options = statement_options(settings, server, true);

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
			all.items[vacuum] = plan->reserves.items[i];
	}
	for (int i = 0; i < plan->parents.count; i++)
		all.items[all.count++] = plan->parents.items[i];
	return all;
}

void
print_plan(const Server *server, const VacuumSettings *settings, const Plan *plan)
{
	const char *options = statement_options(settings, server, settings->analyze_only);
	TaskList tasks = list_outcomes(plan);
	Grid grid = {0};

	add_grid_row(&grid, "Table", "size", "dead rows", "XID age");
	for (int i = 0; i < tasks.count; i++)
	{
		const Table *table = tasks.items[i].table;
		int64 dead = table_dead_pages(table);

		if (table->is_partitioned || table->is_foreign)
			add_grid_row(&grid, shown_table_name(table), "-", "-", "-");
		else
			add_grid_row(&grid, shown_table_name(table),
						 format_bytes((double) table_pages(table) * server->block_size),
						 dead == UNKNOWN ? "unknown" : format_count(table->heap.dead_rows),
						 format_count(table_xid_age(table)));
	}
	print_grid(&grid);
	say(format("Nothing was done. Each table would get %s%s%s.",
			   settings->analyze_only ? "ANALYZE" : "VACUUM",
			   options[0] != '\0' ? format(" (%s)", options) : "",
			   settings->analyze_in_stages ? " three times" : ""));
}
