/*
 * housekeeping.c
 *	  Finds chores: wasted space, invalid indexes, bad statistics and forgotten tables.
 *
 * A chore is no danger, so it leaves the exit code alone.  Each rule looks at one
 * notable table, and the table at the end lists them.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/rules/commands.h"
#include "status/rules/housekeeping.h"
#include "status/rules/space.h"

/* A relation is worth rebuilding if that gains this much, and at least half of it. */
#define LEAST_GAIN_BYTES (NOTABLE_BYTES / 2)

/* Up to this size, VACUUM FULL keeps its lock for seconds. */
#define BRIEFLY_LOCKED_BYTES (INT64CONST(1024) * 1024 * 1024)

/* Statistics are stale once this share of the rows has changed, or the count is this far off. */
#define STALE_SHARE 0.5
#define STALE_FACTOR 10
#define STALE_PARENT_FACTOR 2

/* Autovacuum needs this long to get round to a table that is changing fast. */
#define FRESH_SECONDS 600

static Finding *
add_chore(FindingList *chores, const char *code, const Table *table, const char *message,
		  const char *command)
{
	Finding *chore = add_finding(chores, code, message, command);

	chore->database = table->database->name;
	chore->relation = sql_table_name(table);
	return chore;
}

static int64
worthwhile_gain(const Facts *facts, int64 pages, int64 rebuilt)
{
	int64 gain = pages_to_bytes(facts, pages - rebuilt);

	return rebuilt != UNKNOWN && rebuilt <= pages / 2 && gain >= LEAST_GAIN_BYTES ? gain : 0;
}

/* To copy a table while it is in use, both tools need a key for its rows. */
static bool
has_key(const Details *details)
{
	for (int i = 0; i < details->index_count; i++)
		if (details->indexes[i].identifies_rows && details->indexes[i].is_valid &&
			!details->indexes[i].is_on_toast)
			return details->is_logged_table && !details->table->is_catalog;
	return false;
}

/* Chooses the gentlest way to rewrite a table.  No command locks a large one for long. */
static const char *
rewrite_command(const Facts *facts, const Details *details, const char **note)
{
	const Table *table = details->table;

	*note = "A rewrite needs room for a copy of what is left.";
	if (has_key(details) && facts->server->features.repack &&
		!parameter_is(&facts->parameters, "wal_level", "minimal"))
		return format("REPACK (CONCURRENTLY) %s;", sql_table_name(table));
	if (has_key(details) && details->has_pg_repack)
		return repack_command(facts, table);
	if (pages_to_bytes(facts, table_pages(table)) > BRIEFLY_LOCKED_BYTES)
	{
		*note = "pg_repack can rewrite a table with a primary key while it is in use. VACUUM FULL "
				"would block all use of it for long.";
		return NULL;
	}
	*note = "This blocks all use of it while it runs, which pg_repack would not.";
	return format("SET lock_timeout = '1s'; VACUUM (FULL) %s; RESET lock_timeout;",
				  sql_table_name(table));
}

static int64
heap_gain(const Facts *facts, const Details *details)
{
	return worthwhile_gain(facts, details->table->heap.pages, rebuilt_heap_pages(facts, details));
}

static int64
toast_gain(const Facts *facts, const Details *details)
{
	return worthwhile_gain(facts, details->table->toast.pages, rebuilt_toast_pages(facts, details));
}

static bool
are_statistics_stale(const Facts *facts, const Details *details)
{
	double rows = details->table->heap.live_rows;
	double believed = Max(details->heap.catalog_rows, 1);
	bool is_tended = details->autoanalyzed_at > facts->now - FRESH_SECONDS;

	if (!details->table->heap.is_counted || is_tended ||
		details->heap.dueness.triggers[DUE_CHANGES].threshold == UNKNOWN)
		return false;
	return (rows >= NOTABLE_ROWS &&
			details->heap.dueness.triggers[DUE_CHANGES].amount > STALE_SHARE * rows) ||
		   (Max(rows, believed) >= NOTABLE_ROWS &&
			Max(rows, believed) > STALE_FACTOR * Min(rows, believed));
}

static void
check_free_space(const Facts *facts, const Details *details, FindingList *chores)
{
	const Table *table = details->table;
	int64 heap = heap_gain(facts, details);
	int64 toast = toast_gain(facts, details);
	int64 pages = (heap > 0 ? table->heap.pages : 0) + (toast > 0 ? table->toast.pages : 0);
	const char *command;
	const char *note;

	if (heap + toast == 0)
		return;
	command = rewrite_command(facts, details, &note);
	add_chore(
		chores, "free_space", table,
		format("%s%s%s has about %s to gain, of %s%s. %s", heap == 0 ? "The TOAST table of " : "",
			   shown_table_name(table), heap > 0 && toast > 0 ? ", with its TOAST table," : "",
			   format_bytes(heap + toast), format_pages(facts->server, pages),
			   heap > 0 && are_statistics_stale(facts, details) ? ", by statistics that are stale" :
																  "",
			   note),
		command)
		->gain = heap + toast;
}

static Finding *
add_index_chore(FindingList *chores, const char *code, const Table *table, const TableIndex *index,
				const char *complaint, const char *command)
{
	const char *name = sql_name(index->schema, index->name);
	Finding *chore =
		add_chore(chores, code, table,
				  format("Index %s, of %s, %s", name, shown_table_name(table), complaint), command);

	chore->relation = name;
	return chore;
}

static void
check_index_space(const Facts *facts, const Details *details, FindingList *chores)
{
	for (const TableIndex *index = details->indexes;
		 index < details->indexes + details->index_count; index++)
	{
		int64 gain =
			worthwhile_gain(facts, index->pages, rebuilt_index_pages(facts, details, index));
		const char *command = reindex_command(details->table, index);

		if (gain > 0 && index->is_valid)
			add_index_chore(chores, "index_space", details->table, index,
							format("has about %s to gain, of %s.%s", format_bytes(gain),
								   format_pages(facts->server, index->pages),
								   command == NULL ?
									   " REINDEX would block its table, as this index "
									   "cannot be rebuilt concurrently." :
									   ""),
							command)
				->gain = gain;
	}
}

/* An index that is being built or dropped concurrently is invalid too, and its table is locked. */
static bool
may_be_in_the_making(const Facts *facts, const Table *table)
{
	const Processes *processes = &facts->processes;

	for (const Lock *lock = processes->locks; lock < processes->locks + processes->lock_count;
		 lock++)
		if (lock->stops_vacuum && lock->is_granted &&
			(is_lock_on(lock, table, table->heap.oid) ||
			 is_lock_on(lock, table, table->toast.oid)) &&
			!does_upkeep(facts, lock->pid))
			return true;
	return false;
}

/* REINDEX CONCURRENTLY names its copies so, with a number after that if need be. */
static bool
is_leftover(const char *name)
{
	size_t length = strlen(name);
	size_t suffix = strlen("_ccnew");

	while (length > 0 && name[length - 1] >= '0' && name[length - 1] <= '9')
		length--;
	return length > suffix && (strncmp(name + length - suffix, "_ccnew", suffix) == 0 ||
							   strncmp(name + length - suffix, "_ccold", suffix) == 0);
}

static const char *
drop_command(const TableIndex *index)
{
	return format("DROP INDEX CONCURRENTLY %s;", sql_name(index->schema, index->name));
}

/* A REINDEX CONCURRENTLY that fails leaves one more invalid index behind. */
static void
check_invalid_indexes(const Facts *facts, const Details *details, FindingList *chores)
{
	for (const TableIndex *index = details->indexes;
		 index < details->indexes + details->index_count; index++)
	{
		const char *size = format_pages(facts->server, index->pages);

		if (index->is_valid || may_be_in_the_making(facts, details->table))
			continue;
		if (is_leftover(index->name))
			add_index_chore(chores, "invalid_index", details->table, index,
							format("is left from a REINDEX that failed, and takes %s.", size),
							drop_command(index))
				->gain = pages_to_bytes(facts, index->pages);
		else if (index->can_reject_rows && !index->is_ready)
			add_index_chore(
				chores, "invalid_index", details->table, index,
				"is invalid, and neither used nor enforced. Some rows may have made its "
				"build fail, as they would a REINDEX. Note its definition, drop it, and "
				"create it again once they are mended.",
				drop_command(index))
				->gain = pages_to_bytes(facts, index->pages);
		else
			add_index_chore(chores, "invalid_index", details->table, index,
							format("is invalid: it takes %s, and no query uses it.%s", size,
								   index->can_reject_rows ?
									   " If some rows made its build fail, mend them first." :
									   ""),
							reindex_command(details->table, index));
	}
}

/* An upgrade keeps the number of rows, but may lose the statistics. */
static bool
lacks_statistics(const Details *details)
{
	const Shape *shape = &details->shape;
	bool is_any_seen = false;

	for (int i = 0; i < shape->count; i++)
	{
		if (shape->columns[i].width != UNKNOWN)
			return false;
		is_any_seen |= !shape->columns[i].is_hidden;
	}
	return details->analyzed_at == UNKNOWN && (is_any_seen || details->heap.catalog_rows < 0) &&
		   details->heap.dueness.triggers[DUE_CHANGES].threshold != UNKNOWN &&
		   Max(details->table->heap.live_rows, details->heap.catalog_rows) >= NOTABLE_ROWS;
}

static void
check_statistics(const Facts *facts, const Details *details, FindingList *chores)
{
	const Table *table = details->table;
	const char *command = format("ANALYZE %s;", sql_table_name(table));

	if (lacks_statistics(details))
		add_chore(chores, "statistics_missing", table,
				  format("%s has no statistics for the planner.", shown_table_name(table)),
				  command);
	else if (are_statistics_stale(facts, details))
		add_chore(chores, "statistics_stale", table,
				  format("The statistics of %s are stale: it has %s, the catalog says %s, and %s "
						 "have changed since.",
						 shown_table_name(table), format_counted(table->heap.live_rows, "row"),
						 format_count(Max(details->heap.catalog_rows, 0)),
						 format_count(details->heap.dueness.triggers[DUE_CHANGES].amount)),
				  command);
}

/* People switch it off for a load, and forget.  That is a finding only once it does harm. */
static void
check_switch(const Facts *facts, const Details *details, FindingList *chores)
{
	const Part *parts[] = {&details->heap, &details->toast};

	for (int i = 0; i < lengthof(parts); i++)
	{
		const Dueness *dueness = &parts[i]->dueness;
		DueReason reason = nearest_reason(dueness);

		if (!dueness->is_switched_off || reason < DUE_DEAD_ROWS ||
			!has_fired(&dueness->triggers[reason]))
			continue;
		add_chore(
			chores, "switched_off", details->table,
			format("%s%s is due for a vacuum by its %s, but autovacuum_enabled is off for it.",
				   parts[i]->is_toast ? "The TOAST table of " : "",
				   shown_table_name(details->table), due_reason_name(reason)),
			reset_command(details->table, parts[i], "autovacuum_enabled"));
		return;
	}
}

/* Autovacuum analyzes no parent for changes in its children. */
static void
check_parent(const Facts *facts, const Parent *parent, FindingList *chores)
{
	const char *name = sql_name(parent->schema, parent->name);
	double more = Max(parent->rows, parent->analyzed_rows);
	bool is_missing = parent->analyzed_rows < 0;
	Finding *chore;

	if (more < NOTABLE_ROWS ||
		more <= STALE_PARENT_FACTOR * Min(parent->rows, parent->analyzed_rows))
		return;
	chore = add_finding(
		chores, is_missing ? "statistics_missing" : "statistics_stale",
		format("%s.%s has %s in its %s, and %s. Autovacuum does not see to that.",
			   shown_identifier(parent->database->name), name, format_counted(parent->rows, "row"),
			   parent->is_partitioned ? "partitions" : "children",
			   is_missing ? "no analysis on record" :
							format("was last analyzed at %s", format_count(parent->analyzed_rows))),
		format("ANALYZE %s%s;", facts->server->features.only ? "ONLY " : "", name));
	chore->database = parent->database->name;
	chore->relation = name;
}

static void (*const rules[])(const Facts *facts, const Details *details, FindingList *chores) = {
	check_free_space, check_index_space, check_invalid_indexes, check_statistics, check_switch,
};

static int
compare_chores(const void *left, const void *right)
{
	const Finding *a = left;
	const Finding *b = right;

	return a->gain != b->gain ? (a->gain < b->gain) - (a->gain > b->gain) :
								strcmp(a->message, b->message);
}

/* A standby keeps no counters of rows. */
FindingList
find_chores(const Evidence *evidence)
{
	const Facts *facts = evidence->facts;
	FindingList chores = {0};

	for (int i = 0; i < facts->details_count && !facts->server->is_standby; i++)
		for (int j = 0; j < lengthof(rules); j++)
			rules[j](facts, &facts->details[i], &chores);
	for (int i = 0; i < facts->parent_count; i++)
		check_parent(facts, &facts->parents[i], &chores);
	if (chores.count > 0)
		qsort(chores.items, chores.count, sizeof(Finding), compare_chores);
	return chores;
}

int64
total_gain(const FindingList *chores)
{
	int64 total = 0;

	for (int i = 0; i < chores->count; i++)
		total += chores->items[i].gain;
	return total;
}

void
check_waste(const Evidence *evidence, FindingList *findings)
{
	const FindingList *chores = &evidence->diagnoses->chores;
	int64 most = evidence->settings->max_waste;

	if (most != UNKNOWN && total_gain(chores) > most)
		add_finding(findings, "wasted_space",
					format("Housekeeping would gain about %s. The largest chore: %s",
						   format_bytes(total_gain(chores)), chores->items[0].message),
					chores->items[0].command)
			->database = chores->items[0].database;
}
