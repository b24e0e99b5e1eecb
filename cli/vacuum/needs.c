/*
 * needs.c
 *	  What --due leaves of the work on each table.
 *
 * The rule is autovacuum's, with three differences.  A table for which autovacuum is
 * switched off is judged like any other, since people do that in order to vacuum it
 * at night.  A table that has lost its counters is due.  And partitioned and foreign
 * tables, which autovacuum never analyzes, have a rule here, as do hypertables.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "base/units.h"
#include "vacuum/needs.h"

/* VACUUM does not know a table's own limits on its age, so it would not freeze enough for them. */
static bool
is_past_own_age(const Dueness *dueness)
{
	const Trigger *xids = &dueness->triggers[DUE_XID_AGE];
	const Trigger *multixacts = &dueness->triggers[DUE_MULTIXACT_AGE];

	return (has_fired(xids) && xids->is_own) || (has_fired(multixacts) && multixacts->is_own);
}

static const char *
name_reason(const Dueness *dueness, DueReason reason)
{
	return has_fired(&dueness->triggers[reason]) ? due_reason_name(reason) : "no counters";
}

static Need
judge_need(const VacuumSettings *settings, const Table *table, const TableDueness *dueness)
{
	bool heap =
		!settings->analyze_only && !settings->no_process_main && is_vacuum_due(&dueness->heap);
	bool toast =
		!settings->analyze_only && !settings->no_process_toast && is_vacuum_due(&dueness->toast);
	bool is_new = table->is_foreign && dueness->lacks_statistics;
	Need need = {
		.vacuum = heap || toast,
		.analysis = wants_analysis(settings) && (is_new || is_analysis_due(&dueness->heap)),
		.freeze = (heap && is_past_own_age(&dueness->heap)) ||
				  (toast && is_past_own_age(&dueness->toast)),
	};

	if (heap)
		need.reason = name_reason(&dueness->heap, nearest_reason(&dueness->heap));
	else if (toast)
		need.reason =
			format("TOAST %s", name_reason(&dueness->toast, nearest_reason(&dueness->toast)));
	else if (need.analysis)
		need.reason = is_new ? "no statistics" : name_reason(&dueness->heap, DUE_CHANGES);
	return need;
}

static int
compare_oids(const void *left, const void *right)
{
	Oid a = (*(const Table *const *) left)->heap.oid;
	Oid b = (*(const Table *const *) right)->heap.oid;

	return (a > b) - (a < b);
}

static const Table *
find_parent(const Table **parents, int count, const Table *table)
{
	const Table *key = &(Table){.heap.oid = table->parent};
	const Table *const *found = bsearch(&key, parents, count, sizeof(Table *), compare_oids);

	return found != NULL ? *found : NULL;
}

/*
 * A partitioned table has no counters.  It is due if it was never analyzed, or if a
 * partition is due, or if autovacuum has analyzed one since the parent's last time.
 */
static void
add_parents(const TableList *tables, const TableDueness *dueness, Need *needs)
{
	const Table **parents = NULL;
	int count = 0;

	for (int i = 0; i < tables->count; i++)
		if (tables->items[i].is_partitioned)
			*append_item(parents, count) = &tables->items[i];
	if (count == 0)
		return;
	qsort(parents, count, sizeof(Table *), compare_oids);

	for (int i = 0; i < tables->count; i++)
	{
		if (tables->items[i].is_partitioned)
			continue;
		for (const Table *above = find_parent(parents, count, &tables->items[i]); above != NULL;
			 above = find_parent(parents, count, above))
		{
			const TableDueness *parent = &dueness[above - tables->items];

			if (needs[i].analysis || parent->lacks_statistics ||
				dueness[i].autoanalyzed_at > parent->analyzed_at)
				needs[above - tables->items] = (Need){.analysis = true, .reason = "partitions"};
		}
	}
}

/*
 * A hypertable's analysis takes in all of its chunks again.  That is too much to do
 * whenever one of them has changed, so it is due only if it has never had one.
 */
static void
add_hypertables(const Reach *reach, const TableList *tables, const TableDueness *dueness,
				Need *needs)
{
	for (int i = 0; i < tables->count; i++)
	{
		const Spread *spread = find_spread(reach, tables->items[i].heap.oid);

		if (spread == NULL || spread->is_distributed || !tables->items[i].has_children ||
			dueness[i].analyzed_at != UNKNOWN)
			continue;
		needs[i].analysis = true;
		if (needs[i].reason == NULL)
			needs[i].reason = "no statistics";
	}
}

Need *
find_needs(const Lookup *lookup, const Ages *ages, const TableList *tables)
{
	const VacuumSettings *settings = lookup->settings;
	Need *needs = scratch_zeroed(Max(tables->count, 1) * sizeof(Need));
	const TableDueness *dueness;
	const char *error;

	if (!settings->due)
	{
		for (int i = 0; i < tables->count; i++)
			needs[i] =
				(Need){.vacuum = !settings->analyze_only, .analysis = wants_analysis(settings)};
		return needs;
	}

	dueness = read_dueness(lookup->server, lookup->connection, ages, tables->items, tables->count,
						   &error);
	if (dueness == NULL)
	{
		note_unread_tables(lookup->omissions, lookup->database, error);
		return NULL;
	}
	for (int i = 0; i < tables->count; i++)
		needs[i] = judge_need(settings, &tables->items[i], &dueness[i]);
	if (wants_analysis(settings))
	{
		add_parents(tables, dueness, needs);
		add_hypertables(&lookup->reach, tables, dueness, needs);
	}
	return needs;
}
