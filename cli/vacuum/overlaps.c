/*
 * overlaps.c
 *	  Takes from each shard and chunk the work that its table's statement will do.
 *
 * Citus and TimescaleDB widen a statement, as catalog/reach.c describes.  A table that
 * is reached in that way must not get the same work again.  And the user must hear of
 * what we cannot help: a shard that we cannot judge, or an exclusion that will not hold.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/fail.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/query.h"
#include "vacuum/overlaps.h"

/*
 * Under a time limit the most urgent chunks should come first, so each needs a statement
 * of its own.  The hypertable's would do them all again.  It has no rows, so it needs
 * none, unless for its age or because it is the only way to chunks that are not selected.
 */
static bool
leaves_vacuum_to_chunks(const Lookup *lookup, const Selected *selected)
{
	const VacuumSettings *settings = lookup->settings;
	bool are_all_selected = settings->schemas.count + settings->excluded_schemas.count == 0 &&
							(settings->tables.count == 0 || lookup->reach.lists_compressed);

	return selected->spread != NULL && !selected->spread->is_distributed &&
		   selected->table->has_children && selected->head == NULL && settings->time_limit > 0 &&
		   !selected->is_overdue && !settings->freeze && !settings->due &&
		   settings->min_xid_age + settings->min_mxid_age == 0 && are_all_selected;
}

static void
cover(const VacuumSettings *settings, Selected *from, Selected *to)
{
	bool has_columns = from->columns[0] == '\0' || strcmp(from->columns, to->columns) == 0;

	/* The time limit may come before a hypertable's analysis has its turn. */
	bool is_in_time = from->need.vacuum || from->is_passed_on || settings->time_limit == 0;

	if (to->is_covered || !is_permitted(from->table) || !to->table->may_vacuum)
		return;
	if (from->need.vacuum)
	{
		from->need.freeze |= to->need.freeze;
		from->need.analysis |= to->need.analysis && has_columns;
		to->need.vacuum = false;
	}
	if (from->need.analysis && has_columns && is_in_time)
		to->need.analysis = false;

	to->is_covered = !to->need.vacuum && !to->need.analysis;
	if (to->is_covered)
	{
		from->covered_pages += table_pages(to->table);
		add_forecast(&from->forecast, to->forecast);
	}
}

/* Takes the OIDs of the tables that a statement will reach though they were not selected. */
static void
check_exclusions(const Lookup *lookup, const char *unselected)
{
	const char *error;
	const char *message;
	int count;

	if (lookup->settings->excluded_tables.count == 0 || unselected[0] == '\0')
		return;
	count = PQntuples(run_query(lookup->server, lookup->connection,
								format("SELECT FROM pg_class c WHERE c.oid IN"
									   " (SELECT unnest('{%s}'::oid[])) AND %s",
									   unselected + 1, lookup->exclusion),
								&error));
	if (count == 0)
		return;
	message =
		format("in database %s, %s will be reached through a distributed table or hypertable",
			   shown_identifier(lookup->database->name), format_counted(count, "excluded table"));
	if (lookup->settings->full)
		fail(message, "With --full that is an error. Exclude that table too.");
	pg_log_warning("%s", message);
}

/* A distributed table has no rows, so its own counters and age say nothing of its shards. */
static void
note_unjudged_shards(const Lookup *lookup, const TableList *candidates, Selected **tables,
					 int count)
{
	const char *message;
	int64 shards = 0;

	for (const Table *table = candidates->items; table < candidates->items + candidates->count;
		 table++)
	{
		const Spread *spread = find_spread(&lookup->reach, table->heap.oid);
		const Selected *selected = find_selected(tables, count, table->heap.oid);

		if (spread != NULL && !table->is_partitioned &&
			(selected == NULL || !selected->is_passed_on ||
			 !(selected->need.vacuum || lookup->settings->analyze_only)))
			shards += spread->remote_shards;
	}
	if (shards == 0 || lookup->settings->this_node)
		return;
	message = format("Database %s has %s on other nodes, which %s. Run this command on each node, "
					 "with --this-node.",
					 shown_identifier(lookup->database->name), format_counted(shards, "shard"),
					 lookup->reach.passes_on ? "cannot be judged from here" :
											   "are out of reach, as " CITUS_PROPAGATION_SETTING
											   " is off");
	note_omission(lookup->omissions, message, NULL);
	if (lookup->settings->quiet)
		pg_log_warning("%s", message);
}

void
settle_overlaps(const Lookup *lookup, const TableList *candidates, Selected **tables, int count)
{
	const Reach *reach = &lookup->reach;
	PQExpBuffer unselected = scratch_buffer();

	if (reach->spread_count == 0)
		return;
	for (int i = 0; i < count; i++)
	{
		if (!leaves_vacuum_to_chunks(lookup, tables[i]))
			continue;
		tables[i]->need.vacuum = false;
		tables[i]->is_covered = !tables[i]->need.analysis;
	}

	for (const Link *link = reach->links; link < reach->links + reach->link_count; link++)
	{
		Selected *from = find_selected(tables, count, link->from);
		Selected *to = find_selected(tables, count, link->to);

		if (!link->is_followed || from == NULL || from->is_covered)
			continue;
		if (to != NULL)
			cover(lookup->settings, from, to);
		else
			appendPQExpBuffer(unselected, ",%u", link->to);
	}
	check_exclusions(lookup, unselected->data);
	note_unjudged_shards(lookup, candidates, tables, count);
}
