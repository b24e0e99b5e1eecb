/*
 * forecast.c
 *	  For --dry-run: how many pages stock VACUUM and the engine would each read.
 *
 * Both must read the pages that the visibility map shows as changed.  Stock also reads
 * through each short gap between them.  A stock server does not show its map, so we
 * start from the count in pg_class, which is as of the last vacuum or analysis.  Rows
 * that have changed since then are taken to be scattered at random.
 */
#include "postgres_fe.h"

#include <math.h>

#include "base/scratch.h"
#include "base/units.h"
#include "catalog/engine.h"
#include "client/query.h"
#include "client/rows.h"
#include "vacuum/forecast.h"

/* Stock skips a run of clean pages only if it has this many. */
#define SHORTEST_SKIP 32

/* What is needed beyond a Storage. */
typedef struct History
{
	double recorded_pages; /* relpages */
	double unseen_changes; /* rows changed in old pages since pg_class was written */
	bool is_aggressive;
	int64 index_pages;
} History;

/* After an ANALYZE, the changes since then are known.  After a VACUUM, only the dead rows are. */
static const char *
history_columns(const char *alias)
{
	return format(
		"%1$s.relpages::int8 & 4294967295, CASE WHEN greatest(pg_stat_get_last_analyze_time(%1$s.oid),"
		" pg_stat_get_last_autoanalyze_time(%1$s.oid)) >= greatest('-infinity',"
		" pg_stat_get_last_vacuum_time(%1$s.oid), pg_stat_get_last_autovacuum_time(%1$s.oid))"
		" THEN greatest(pg_stat_get_mod_since_analyze(%1$s.oid) - pg_stat_get_ins_since_vacuum(%1$s.oid),"
		" least(pg_stat_get_mod_since_analyze(%1$s.oid), pg_stat_get_dead_tuples(%1$s.oid)))"
		" ELSE pg_stat_get_dead_tuples(%1$s.oid) END,"
		" age(%1$s.relfrozenxid) >= xids OR mxid_age(%1$s.relminmxid) >= multixacts,"
		" (SELECT coalesce(sum(i.relpages::int8 & 4294967295), 0) FROM pg_index"
		" JOIN pg_class i ON i.oid = indexrelid WHERE indrelid = %1$s.oid)",
		alias);
}

static const char *
history_query(const TableList *tables)
{
	PQExpBuffer oids = scratch_buffer();

	for (int i = 0; i < tables->count; i++)
		appendPQExpBuffer(oids, "%s%u", i > 0 ? "," : "", tables->items[i].heap.oid);
	return format("WITH limits (xids, multixacts) AS MATERIALIZED (SELECT"
				  " least(current_setting('vacuum_freeze_table_age')::int,"
				  " current_setting('autovacuum_freeze_max_age')::int * 0.95),"
				  " least(current_setting('vacuum_multixact_freeze_table_age')::int,"
				  " current_setting('autovacuum_multixact_freeze_max_age')::int * 0.95))"
				  " SELECT position - 1, %s, %s"
				  " FROM limits, unnest('{%s}'::oid[]) WITH ORDINALITY AS v (oid, position)"
				  " JOIN pg_class c USING (oid) LEFT JOIN pg_class t ON t.oid = c.reltoastrelid",
				  history_columns("c"), history_columns("t"), oids->data);
}

static History
read_history(Row *row, bool freezes)
{
	History history;

	history.recorded_pages = next_real(row);
	history.unseen_changes = next_real(row);
	history.is_aggressive = next_flag(row) || freezes;
	history.index_pages = next_number(row);
	return history;
}

/* How many of so many pages are hit by so many rows, if those are scattered at random. */
static double
pages_hit(double pages, double rows)
{
	return pages > 0 ? pages * (1 - exp(-rows / pages)) : 0;
}

/* The changed pages, and the gaps between them that are too short to skip. */
static double
pages_with_gaps(double pages, double changed)
{
	double density = pages > 0 ? changed / pages : 1;

	if (pages < SHORTEST_SKIP)
		return pages;
	return pages * (1 - pow(1 - density, SHORTEST_SKIP) * (1 + (SHORTEST_SKIP - 1) * density));
}

static void
add_storage(Forecast *forecast, const VacuumSettings *settings, const Storage *storage,
			const History *history)
{
	double pages = (double) storage->pages;
	double old = Min(history->recorded_pages, pages);
	double clean =
		Min(history->is_aggressive ? storage->frozen_pages : storage->visible_pages, old);
	double seen;
	double unseen;
	double together;

	if (settings->disable_page_skipping || !storage->is_counted)
		clean = 0;
	seen = old - clean;
	unseen = pages_hit(clean, history->unseen_changes);

	/* New pages lie together.  So do changed ones that are few for their dead rows, or have none.
	 */
	together = pages - old;
	if (storage->dead_rows < seen / 2 ||
		seen < pages_hit(old, Max(storage->dead_rows - history->unseen_changes, 0)) / 2)
		together += seen;

	/* The last page is always read. */
	forecast->engine_pages += llround(Max(pages - clean + unseen, Min(pages, 1)));
	forecast->stock_pages +=
		llround(together + pages_with_gaps(pages - together, pages - clean + unseen - together));
	if ((storage->dead_rows > 0 || !storage->is_counted) && !settings->no_index_cleanup)
		forecast->index_pages += history->index_pages;
}

Forecast *
make_forecasts(const Lookup *lookup, const TableList *tables, const Need *needs)
{
	const VacuumSettings *settings = lookup->settings;
	Forecast *forecasts = scratch_zeroed(Max(tables->count, 1) * sizeof(Forecast));
	const char *error;
	PGresult *result;

	if (!wants_forecast(settings))
		return forecasts;
	result = run_query(lookup->server, lookup->connection, history_query(tables), &error);
	if (result == NULL)
	{
		note_unread_tables(lookup->omissions, lookup->database, error);
		return NULL;
	}
	for_each_row(row, result)
	{
		int64 position = next_number(&row);
		const Table *table = &tables->items[position];
		Forecast *forecast = &forecasts[position];
		History heap = read_history(&row, settings->freeze || needs[position].freeze);
		History toast = read_history(&row, settings->freeze || needs[position].freeze);

		if (!needs[position].vacuum || table->is_partitioned || table->is_foreign)
			continue;
		if (!settings->no_process_main)
			add_storage(forecast, settings, &table->heap, &heap);
		if (!settings->no_process_toast && OidIsValid(table->toast.oid))
			add_storage(forecast, settings, &table->toast, &toast);
		if (!engine_takes(table))
			forecast->engine_pages = forecast->stock_pages;
	}
	return forecasts;
}
