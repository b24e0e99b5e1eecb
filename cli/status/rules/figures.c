/*
 * figures.c
 *	  Works out totals, rates and rankings from the facts.  Nothing here talks to
 *	  the server or prints.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "base/units.h"
#include "status/rules/figures.h"

static void
add_to_totals(const Facts *facts, const Table *table, DatabaseTotals *totals)
{
	const Storage *parts[] = {&table->heap, &table->toast};
	const Server *server = facts->server;
	bool members_are_short = facts->ages.members > members_due(&facts->ages);
	bool has_overdue_part = false;

	for (int i = 0; i < lengthof(parts); i++)
	{
		if (parts[i]->xid_age <= server->freeze_max_age &&
			parts[i]->mxid_age <=
				(members_are_short ? facts->ages.mxid_age / 2 : server->multixact_freeze_max_age))
			continue;
		totals->overdue_pages += unfrozen_pages(parts[i]);
		has_overdue_part = true;
	}
	totals->overdue_tables += has_overdue_part;
	totals->uncounted_tables += table_dead_pages(table) == UNKNOWN &&
								pages_to_bytes(facts, table_pages(table)) >= NOTABLE_BYTES;
}

static void
sum_databases(const Facts *facts, Figures *figures)
{
	figures->totals = scratch_zeroed(facts->ages.database_count * sizeof(DatabaseTotals));
	for (int i = 0; i < facts->tables.count; i++)
	{
		const Table *table = &facts->tables.items[i];

		add_to_totals(facts, table, &figures->totals[table->database - facts->ages.databases]);
		add_to_totals(facts, table, &figures->total);
	}
	for (int i = 0; i < facts->ages.database_count; i++)
		if (!facts->has_tables[i])
			figures->totals[i] = (DatabaseTotals){UNKNOWN, UNKNOWN, UNKNOWN};
}

static int
compare_by_age(const void *left, const void *right)
{
	const Table *a = *(const Table *const *) left;
	const Table *b = *(const Table *const *) right;
	int64 order =
		Max(table_xid_age(b), table_mxid_age(b)) - Max(table_xid_age(a), table_mxid_age(a));

	if (order == 0)
		order = table_pages(b) - table_pages(a);
	return order != 0 ? (order > 0 ? 1 : -1) : (a > b) - (a < b);
}

static int
compare_by_dead_pages(const void *left, const void *right)
{
	const Table *a = *(const Table *const *) left;
	const Table *b = *(const Table *const *) right;
	int64 order = table_dead_pages(b) - table_dead_pages(a);

	return order != 0 ? (order > 0 ? 1 : -1) : (a > b) - (a < b);
}

static void
keep_top(TableRanking *ranking, int top, int (*compare)(const void *, const void *))
{
	if (ranking->count > 0)
		qsort(ranking->items, ranking->count, sizeof(Table *), compare);
	ranking->count = Min(ranking->count, top);
}

/* Dozens of catalogs share one age in every database, so only the oldest of them is listed. */
static void
rank_tables(const Facts *facts, Figures *figures, int top)
{
	const Table *oldest_catalog = NULL;

	for (int i = 0; i < facts->tables.count; i++)
	{
		const Table *table = &facts->tables.items[i];

		if (!table->is_catalog)
			*append_item(figures->oldest.items, figures->oldest.count) = table;
		else if (oldest_catalog == NULL || compare_by_age(&table, &oldest_catalog) < 0)
			oldest_catalog = table;
		if (table_dead_pages(table) > 0)
			*append_item(figures->most_dead.items, figures->most_dead.count) = table;
	}
	if (oldest_catalog != NULL)
		*append_item(figures->oldest.items, figures->oldest.count) = oldest_catalog;
	keep_top(&figures->oldest, top, compare_by_age);
	keep_top(&figures->most_dead, top, compare_by_dead_pages);
}

static void
list_vacuums(const Facts *facts, Figures *figures)
{
	for (int i = 0; i < facts->last_activity.count; i++)
		*append_item(figures->vacuums, figures->vacuum_count) =
			measure_vacuum(facts, &facts->last_activity.items[i]);
}

static Gauge
make_gauge(const char *key, const char *title, int64 used, int64 limit, double per_second)
{
	Gauge gauge = {key, title, used, limit, .per_second = per_second, .seconds_left = UNKNOWN};

	if (used >= limit)
		gauge.seconds_left = 0;
	else if (used != UNKNOWN && limit != NO_LIMIT && per_second > 0)
		gauge.seconds_left = (limit - used) / per_second;
	return gauge;
}

static void
set_gauges(const Facts *facts, Figures *figures)
{
	Reading from = facts->first_reading;
	Reading to = facts->last_reading;
	const Ages *ages = &facts->ages;
	double xid_rate = UNKNOWN;
	double mxid_rate = UNKNOWN;
	double member_rate = UNKNOWN;

	figures->sample_seconds = to.at - from.at;
	if (figures->sample_seconds > 0)
	{
		xid_rate = Max((int32) (to.next_xid - from.next_xid), 0) / figures->sample_seconds;
		mxid_rate = Max((int32) (to.next_mxid - from.next_mxid), 0) / figures->sample_seconds;
	}

	/*
	 * Members are counted in whole files, which would make a few multixacts look
	 * huge.  So the slack is taken off, and a multixact is taken to have at least
	 * two members.
	 */
	if (mxid_rate != UNKNOWN && ages->members != UNKNOWN)
		member_rate =
			mxid_rate * Max((double) (ages->members - MEMBER_SLACK) / Max(ages->mxid_age, 1), 2);

	figures->gauges[RESOURCE_XIDS] =
		make_gauge("xid", "Transaction IDs", ages->xid_age, STOP_AGE, xid_rate);
	figures->gauges[RESOURCE_MULTIXACTS] =
		make_gauge("multixact", "Multixact IDs", ages->mxid_age, STOP_AGE, mxid_rate);
	figures->gauges[RESOURCE_MEMBERS] =
		make_gauge("members", "Multixact members", ages->members, ages->member_limit, member_rate);
	figures->gauges[RESOURCE_MEMBERS].is_estimate = ages->members_estimated;
}

Figures
work_out_figures(const Facts *facts, int top)
{
	Figures figures = {0};

	Assert(facts->error == NULL);
	sum_databases(facts, &figures);
	rank_tables(facts, &figures, top);
	set_gauges(facts, &figures);
	list_vacuums(facts, &figures);
	return figures;
}
