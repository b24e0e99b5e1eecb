/*
 * families.c
 *	  How the selected tables of one database are related, by partitioning or by
 *	  inheritance, where that changes which statements they need.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "client/query.h"
#include "client/rows.h"
#include "vacuum/families.h"
#include "vacuum/statistics.h"

static int
compare_oids(const void *left, const void *right)
{
	Oid a = (*(Selected *const *) left)->table->heap.oid;
	Oid b = (*(Selected *const *) right)->table->heap.oid;

	return (a > b) - (a < b);
}

Selected *
find_selected(Selected **tables, int count, Oid oid)
{
	Selected *key = &(Selected){.table = &(Table){.heap.oid = oid}};
	Selected *const *found =
		count > 0 ? bsearch(&key, tables, count, sizeof(Selected *), compare_oids) : NULL;

	return found != NULL ? *found : NULL;
}

static void
join_head(const Selected *member)
{
	member->head->family_pages += table_pages(member->table);
	add_forecast(&member->head->family_forecast, member->forecast);
}

/*
 * A statement cannot name a table in a schema that the role may not use, but the
 * server still reaches it through its parent.
 */
static void
find_heads(Selected **tables, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (!tables[i]->table->may_vacuum || tables[i]->table->may_use_schema)
			continue;
		for (Selected *above = tables[i]->parent; above != NULL; above = above->parent)
			if (is_permitted(above->table))
				above->head = above;
	}

	/* Each table gets the highest head above it.  That head keeps itself as its head. */
	for (int i = 0; i < count; i++)
	{
		for (const Selected *above = tables[i]->parent; above != NULL; above = above->parent)
			if (above->head != NULL)
				tables[i]->head = above->head;
		if (tables[i]->head != NULL)
			join_head(tables[i]);
	}
}

/*
 * Lists each ancestor of an unselected partition, and whether that partition is
 * excluded.
 */
static const char *
unselected_query(const Lookup *lookup, Selected **tables, int count)
{
	PQExpBuffer oids = scratch_buffer();

	for (int i = 0; i < count; i++)
		if (tables[i]->table->is_partition)
			appendPQExpBuffer(oids, "%s%u", oids->len > 0 ? "," : "", tables[i]->table->heap.oid);
	return format(
		"WITH RECURSIVE above (oid, is_excluded) AS ("
		"SELECT inhparent, %s FROM pg_inherits"
		" JOIN pg_class c ON c.oid = inhrelid WHERE relispartition"
		" AND c.oid IN (SELECT inhrelid FROM pg_inherits EXCEPT SELECT unnest('{%s}'::oid[]))"
		" UNION SELECT inhparent, is_excluded FROM above JOIN pg_inherits ON inhrelid = oid)"
		" TABLE above",
		lookup->exclusion, oids->data);
}

static PGresult *
query_or_note_omission(const Lookup *lookup, const char *sql)
{
	const char *error;
	PGresult *result = run_query(lookup->server, lookup->connection, sql, &error);

	if (result == NULL)
		note_unread_tables(lookup->omissions, lookup->database, error);
	return result;
}

static bool
find_unselected(const Lookup *lookup, Selected **tables, int count)
{
	PGresult *result = query_or_note_omission(lookup, unselected_query(lookup, tables, count));

	for_each_row(row, result)
	{
		Selected *parent = find_selected(tables, count, next_number(&row));

		if (parent == NULL || (lookup->server->features.only && !parent->forgoes_only))
			continue;
		parent->skips_rough_stages = true;
		parent->is_above_excluded |= next_flag(&row);
	}
	return result != NULL;
}

/* Statistics that are hidden from our role look missing, and must not be replaced by rough ones. */
static bool
find_hidden_statistics(const Lookup *lookup, Selected **tables, int count)
{
	PGresult *result = query_or_note_omission(lookup, hidden_statistics_query);

	for_each_row(row, result)
	{
		for (Selected *each = find_selected(tables, count, next_number(&row)); each != NULL;
			 each = lookup->server->features.only && !each->forgoes_only ? NULL : each->parent)
			each->skips_rough_stages = true;
	}
	return result != NULL;
}

bool
relate_tables(const Lookup *lookup, Selected **tables, int count)
{
	const VacuumSettings *settings = lookup->settings;
	bool has_only = lookup->server->features.only;
	bool is_filtered = settings->due || settings->excluded_tables.count > 0 ||
					   settings->missing_stats_only || settings->min_xid_age > 0 ||
					   settings->min_mxid_age > 0;
	bool has_parents = false;

	if (count == 0)
		return true;
	qsort(tables, count, sizeof(Selected *), compare_oids);
	for (int i = 0; i < count; i++)
	{
		if (has_only || tables[i]->table->is_partition)
			tables[i]->parent = find_selected(tables, count, tables[i]->table->parent);
		has_parents |= tables[i]->table->is_partitioned && (!has_only || tables[i]->forgoes_only);
	}

	/* A head's statement processes its whole family, which is wrong if a filter left some out. */
	if (settings->tables.count > 0 && !is_filtered)
		find_heads(tables, count);
	if (settings->analyze_in_stages && settings->missing_stats_only &&
		!find_hidden_statistics(lookup, tables, count))
		return false;
	if (!has_parents || !wants_analysis(settings))
		return true;
	return find_unselected(lookup, tables, count);
}
