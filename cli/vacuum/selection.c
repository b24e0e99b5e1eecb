/*
 * selection.c
 *	  Finds the tables that the user means, each once, and puts them in order.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "base/units.h"
#include "client/query.h"
#include "client/rows.h"
#include "run/task.h"
#include "vacuum/databases.h"
#include "vacuum/overlaps.h"
#include "vacuum/selection.h"
#include "vacuum/statistics.h"

/* An unnamed foreign table is selected only where a statement on its parent would reach it. */
static const char *
kind_condition(const Lookup *lookup)
{
	if (!wants_analysis(lookup->settings))
		return "c.relkind IN ('r', 'm')";
	if (!lookup->settings->analyze_only)
		return "c.relkind IN ('r', 'm', 'p')";
	return format("(c.relkind IN ('r', 'm', 'p') OR c.relkind = 'f' AND %s)",
				  lookup->server->features.only ? "c.oid IN (SELECT inhrelid FROM pg_inherits)" :
												  "c.relispartition");
}

/* Nothing here shows whether the shards on other nodes have statistics. */
static const char *
lacking_statistics(const Reach *reach)
{
	PQExpBuffer oids = scratch_buffer();

	for (int i = 0; i < reach->spread_count; i++)
		if (reach->spreads[i].remote_shards > 0)
			appendPQExpBuffer(oids, "%s%u", oids->len > 0 ? "," : "", reach->spreads[i].table);
	return format("(c.oid = ANY ('{%s}'::oid[]) OR %s)", oids->data, missing_statistics_condition);
}

static const char *
table_condition(Lookup *lookup, const NameResults *names)
{
	const VacuumSettings *settings = lookup->settings;
	const char *condition = kind_condition(lookup);

	if (settings->tables.count > 0)
		condition =
			format("c.oid = ANY (%s)", look_up_tables(lookup, &settings->tables, names->tables));
	if (settings->schemas.count > 0)
		condition = format("%s AND c.relnamespace = ANY (%s)", condition,
						   look_up_schemas(lookup, &settings->schemas, names->schemas));
	lookup->exclusion = "false";
	if (settings->excluded_schemas.count + settings->excluded_tables.count > 0)
	{
		const char *schemas =
			look_up_schemas(lookup, &settings->excluded_schemas, names->excluded_schemas);

		lookup->exclusion =
			format("(c.relnamespace = ANY (%s) OR c.oid IN (SELECT unnest(%s)))", schemas,
				   look_up_excluded_tables(lookup, names->excluded_tables));
		condition = format("%s AND NOT %s", condition, lookup->exclusion);
	}
	if (settings->missing_stats_only)
		condition = format("%s AND %s", condition, lacking_statistics(&lookup->reach));
	return condition;
}

static bool
is_old_enough(const VacuumSettings *settings, const Table *table)
{
	return (settings->min_xid_age == 0 || table_xid_age(table) >= settings->min_xid_age) &&
		   (settings->min_mxid_age == 0 || table_mxid_age(table) >= settings->min_mxid_age);
}

static void
note_spread(const Reach *reach, Selected *selected)
{
	const Spread *spread = selected->spread = find_spread(reach, selected->table->heap.oid);

	if (spread == NULL)
		return;
	selected->is_passed_on = spread->is_distributed && reach->passes_on;
	selected->forgoes_only =
		spread->is_distributed ? reach->passes_on : !reach->adds_chunks_after_only;
}

static void
add_tables(const Lookup *lookup, const TableList *tables, const Need *needs,
		   const Forecast *forecasts, Selection *selection)
{
	const Server *server = lookup->server;
	Selected *all = scratch_zeroed(Max(tables->count, 1) * sizeof(Selected));

	for (int i = 0; i < tables->count; i++)
	{
		const Table *table = &tables->items[i];

		if (!is_old_enough(lookup->settings, table))
			continue;
		if (!needs[i].vacuum && !needs[i].analysis)
		{
			selection->not_due++;
			continue;
		}
		all[i] = (Selected){
			.table = table,
			.columns = named_columns(lookup, table->heap.oid),
			.need = needs[i],
			.forecast = forecasts[i],
			.is_overdue = is_overdue(server, table_xid_age(table), table_mxid_age(table)),
		};
		note_spread(&lookup->reach, &all[i]);
		*append_item(selection->items, selection->count) = &all[i];
	}
}

/* The limit is read in each database, because each may have a setting of its own. */
static int
read_worker_limit(const Lookup *lookup)
{
	const char *error;
	Row row = first_row(run_query(lookup->server, lookup->connection,
								  "SHOW max_parallel_maintenance_workers", &error));

	return row.result != NULL ? (int) next_number(&row) : 0;
}

static bool
look_up_reach(Lookup *lookup)
{
	const char *error;

	if (read_reach(lookup->server, lookup->connection, lookup->settings->this_node, &lookup->reach,
				   &error))
		return true;
	note_unread_tables(lookup->omissions, lookup->database, error);
	return false;
}

static bool
select_in_database(Server *server, const VacuumSettings *settings, const Ages *ages,
				   const Database *database, Selection *selection, Omissions *omissions)
{
	Lookup lookup = {
		.server = server,
		.settings = settings,
		.omissions = omissions,
		.database = database,
		.connection = visit_database(server, database, omissions).connection,
	};
	TableList tables = {0};
	const Need *needs = NULL;
	const Forecast *forecasts = NULL;
	int first = selection->count;
	bool was_read =
		lookup.connection != NULL && look_up_reach(&lookup) &&
		read_relations(server, lookup.connection, database,
					   table_condition(&lookup, &selection->names), &tables, omissions) &&
		(needs = find_needs(&lookup, ages, &tables)) != NULL &&
		(forecasts = make_forecasts(&lookup, &tables, needs)) != NULL;

	if (was_read)
	{
		int workers = read_worker_limit(&lookup);

		selection->most_workers = Max(selection->most_workers, workers);
		add_tables(&lookup, &tables, needs, forecasts, selection);
		was_read = relate_tables(&lookup, selection->items + first, selection->count - first);
	}
	if (was_read)
		settle_overlaps(&lookup, &tables, selection->items + first, selection->count - first);
	else
		selection->count = first;
	PQfinish(lookup.connection);
	return was_read;
}

static int
larger_first(int64 a, int64 b)
{
	return (a < b) - (a > b);
}

/* Small tables go database by database, or the jobs would spend their time connecting. */
static int
compare_by_size(const void *left, const void *right)
{
	const Table *a = (*(Selected *const *) left)->table;
	const Table *b = (*(Selected *const *) right)->table;
	int order = larger_first(Max(table_pages(a), SMALL_TABLE_PAGES - 1),
							 Max(table_pages(b), SMALL_TABLE_PAGES - 1));

	if (order == 0)
		order = larger_first(b->database->oid, a->database->oid);
	if (order == 0)
		order = larger_first(table_pages(a), table_pages(b));
	return order != 0 ? order : larger_first(b->heap.oid, a->heap.oid);
}

/* Without counters, any page that is not all-visible may hold dead rows. */
static int64
reclaimable_pages(const Table *table)
{
	int64 dead = table_dead_pages(table);

	if (dead != UNKNOWN)
		return dead;
	return Max(table_pages(table) - table->heap.visible_pages - table->toast.visible_pages, 0);
}

static int64
overdue_age(const Selected *selected)
{
	return selected->is_overdue ?
			   Max(table_xid_age(selected->table), table_mxid_age(selected->table)) :
			   0;
}

static int
compare_by_urgency(const void *left, const void *right)
{
	const Selected *a = *(Selected *const *) left;
	const Selected *b = *(Selected *const *) right;
	int order = larger_first(overdue_age(a), overdue_age(b));

	if (order == 0)
		order = larger_first(reclaimable_pages(a->table), reclaimable_pages(b->table));
	return order != 0 ? order : compare_by_size(left, right);
}

static void
settle_literal_names(Server *server, const VacuumSettings *settings, DatabaseList databases,
					 const NameResults *names)
{
	for (int i = 0; i < databases.count; i++)
	{
		Lookup lookup = {
			.server = server,
			.settings = settings,
			.database = databases.items[i],
			.connection = visit_database(server, databases.items[i], &(Omissions){0}).connection,
		};

		if (lookup.connection != NULL)
			find_literal_names(&lookup, names);
		PQfinish(lookup.connection);
	}
}

Selection
select_tables(Server *server, const VacuumSettings *settings, const Ages *ages,
			  Omissions *omissions)
{
	DatabaseList databases = choose_databases(server, settings, ages);
	Selection selection = {.names = begin_name_results(settings)};

	if (databases.count > 1 && has_any_wildcards(settings))
		settle_literal_names(server, settings, databases, &selection.names);
	for (int i = 0; i < databases.count; i++)
	{
		if (select_in_database(server, settings, ages, databases.items[i], &selection, omissions))
			selection.databases_read++;
		else if (selection.databases_missed++ == 0)
			selection.first_missed = databases.items[i];
	}
	if (selection.count > 0)
		qsort(selection.items, selection.count, sizeof(Selected *),
			  settings->order == ORDER_SIZE ? compare_by_size : compare_by_urgency);
	for (int i = 0; i < selection.count; i++)
		selection.items[i]->position = i;
	return selection;
}
