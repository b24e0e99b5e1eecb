/*
 * details.c
 *	  Reads the details of the notable tables, and their indexes.
 *
 * Most tables of a large database are small and still, so they cost nothing here.
 * No query waits for a table's lock.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "base/units.h"
#include "client/encoding.h"
#include "client/query.h"
#include "client/rows.h"
#include "status/gather/details.h"

/* Of each database, by each of three measures. */
#define MOST_NOTABLE 500

void
add_oid(PQExpBuffer oids, Oid oid)
{
	appendPQExpBuffer(oids, "%s%u", oids->len > 0 ? "," : "", oid);
}

/* A TOAST table without storage parameters of its own follows its table's. */
static const char *
part_columns(const char *alias)
{
	return format(
		"array_to_string(coalesce(%1$s.reloptions, c.reloptions), ','), %1$s.reltuples,"
		" extract(epoch FROM greatest("
		"pg_stat_get_last_vacuum_time(%1$s.oid), pg_stat_get_last_autovacuum_time(%1$s.oid)))",
		alias);
}

/* A table is notable too for an index that is large or invalid. */
static const char *
details_query(const Server *server, const char *oids)
{
	const char *scanned_at =
		!server->features.last_scan_time ?
			"NULL::timestamptz" :
			"greatest(pg_stat_get_lastscan(c.oid), (SELECT max("
			"pg_stat_get_lastscan(indexrelid)) FROM pg_index WHERE indrelid = c.oid))";

	return format(
		"WITH odd AS (SELECT indrelid FROM pg_index WHERE NOT indisvalid UNION SELECT indrelid"
		" FROM pg_class i JOIN pg_index ON indexrelid = i.oid WHERE relpages >= %d),"
		" notable (oid) AS (SELECT unnest('{%s}'::oid[]) UNION TABLE odd"
		" UNION SELECT oid FROM pg_class JOIN odd ON indrelid = reltoastrelid)"
		" SELECT c.oid, c.relisshared, (c.relkind, c.relpersistence) = ('r', 'p'),"
		" extract(epoch FROM %s), %s, %s"
		" FROM notable JOIN pg_class c USING (oid) LEFT JOIN pg_class t ON t.oid = c.reltoastrelid"
		" ORDER BY c.oid",
		NOTABLE_BYTES / 2 / server->block_size, oids, scanned_at, part_columns("c"),
		part_columns("t"));
}

static const char *
indexes_query(const char *oids)
{
	return format("SELECT c.oid, i.oid, nspname, i.relname, pg_relation_filepath(i.oid), amname,"
				  " array_to_string(i.reloptions, ','),"
				  " i.relpages::oid, i.reltuples, indrelid <> c.oid, indisvalid, indisready,"
				  " indpred IS NOT NULL, indisunique OR coalesce(indexprs, indpred) IS NOT NULL,"
				  " indisexclusion, indisreplident OR (indisprimary"
				  " AND indimmediate AND c.relreplident = 'd')"
				  " FROM unnest('{%s}'::oid[]) AS notable (oid) JOIN pg_class c USING (oid)"
				  " CROSS JOIN unnest(ARRAY[c.oid, c.reltoastrelid]) AS part"
				  " JOIN pg_index ON indrelid = part JOIN pg_class i ON i.oid = indexrelid"
				  " JOIN pg_namespace n ON n.oid = i.relnamespace JOIN pg_am a ON a.oid = i.relam"
				  " ORDER BY c.oid, i.oid",
				  oids);
}

/* A vacuum that the scheduler has failed at counts too. */
static bool
is_being_vacuumed(const Facts *facts, const Table *table)
{
	for (int i = 0; i < facts->first_activity.count; i++)
	{
		Oid relation = facts->first_activity.items[i].relation;

		if (OidIsValid(relation) && (relation == table->heap.oid || relation == table->toast.oid))
			return true;
	}
	for (int i = 0; i < facts->scheduler.queue_count; i++)
	{
		const QueuedTable *queued = &facts->scheduler.queue[i];

		if (queued->failures > 0 &&
			(queued->relation == table->heap.oid || queued->relation == table->toast.oid))
			return true;
	}
	return false;
}

static bool
is_large(const Facts *facts, const Table *table)
{
	return pages_to_bytes(facts, table_pages(table)) >= NOTABLE_BYTES;
}

/* Each of these three ranks the tables, and gives zero for one that is of no note in its way. */
static double
score_size(const Facts *facts, const Table *table)
{
	bool has_many_rows = table->heap.live_rows + table->heap.dead_rows >= NOTABLE_ROWS;

	return is_large(facts, table) || has_many_rows ? 1.0 + table_pages(table) : 0;
}

static double
score_dead_rows(const Facts *facts, const Table *table)
{
	if (!is_large(facts, table) && table->heap.dead_rows + table->toast.dead_rows < NOTABLE_ROWS)
		return 0;
	return (double) table_dead_pages(table) / Max(table_pages(table), 1);
}

/* A user's table wins a tie with a catalog. */
static double
score_age(const Facts *facts, const Table *table)
{
	if (!is_long_overdue(facts, table_xid_age(table), table_mxid_age(table)))
		return 0;
	return Max(table_xid_age(table), table_mxid_age(table)) - 0.5 * table->is_catalog;
}

typedef struct Scored
{
	double score;
	Oid oid;
} Scored;

static int
compare_scores(const void *left, const void *right)
{
	const Scored *a = left;
	const Scored *b = right;

	return a->score != b->score ? (a->score < b->score) - (a->score > b->score) :
								  (a->oid > b->oid) - (a->oid < b->oid);
}

static void
add_highest(const Facts *facts, int first, double (*score)(const Facts *, const Table *),
			PQExpBuffer oids)
{
	int count = facts->tables.count - first;
	Scored *scored = scratch_zeroed(count * sizeof(Scored));

	for (int i = 0; i < count; i++)
	{
		const Table *table = &facts->tables.items[first + i];

		scored[i] = (Scored){score(facts, table), table->heap.oid};
	}
	qsort(scored, count, sizeof(Scored), compare_scores);
	for (int i = 0; i < Min(count, MOST_NOTABLE) && scored[i].score > 0; i++)
		add_oid(oids, scored[i].oid);
}

static int
compare_by_oid(const void *left, const void *right)
{
	Oid a = ((const Table *) left)->heap.oid;
	Oid b = ((const Table *) right)->heap.oid;

	return (a > b) - (a < b);
}

static void
read_part(Row *row, Part *part)
{
	part->options = next_text(row);
	part->catalog_rows = next_real(row);
	part->vacuumed_at = next_real(row);
}

/* Both the rows and the tables are in the order of their OIDs.  Gives the list of those found. */
static const char *
accept_details(Facts *facts, const PGresult *result, int position)
{
	PQExpBuffer oids = scratch_buffer();

	for_each_row(row, result)
	{
		Oid oid = next_number(&row);
		Details *details;

		while (position < facts->tables.count && facts->tables.items[position].heap.oid < oid)
			position++;
		if (position == facts->tables.count || facts->tables.items[position].heap.oid != oid)
			continue;
		details = append_item(facts->details, facts->details_count);
		*details = (Details){.position = position};
		details->is_shared = next_flag(&row);
		details->is_logged_table = next_flag(&row);
		details->scanned_at = next_real(&row);
		read_part(&row, &details->heap);
		read_part(&row, &details->toast);
		add_oid(oids, oid);
	}
	return oids->data;
}

static void
read_index(Row *row, TableIndex *index)
{
	index->oid = next_number(row);
	index->schema = next_text(row);
	index->name = next_text(row);
	index->file = next_text(row);
	index->method = next_text(row);
	index->options = next_text(row);
	index->pages = next_number(row);
	index->catalog_rows = next_real(row);
	index->is_on_toast = next_flag(row);
	index->is_valid = next_flag(row);
	index->is_ready = next_flag(row);
	index->is_partial = next_flag(row);
	index->can_reject_rows = next_flag(row);
	index->is_exclusion = next_flag(row);
	index->identifies_rows = next_flag(row);
}

static void
accept_indexes(Facts *facts, PGconn *connection, const PGresult *result, Details *details)
{
	TableIndex *indexes = scratch_zeroed((PQntuples(result) + 1) * sizeof(TableIndex));
	const char ***names = NULL;
	int name_count = 0;

	for_each_row(row, result)
	{
		Oid table = next_number(&row);
		TableIndex *index = &indexes[row.number];

		while (facts->tables.items[details->position].heap.oid != table)
			details++;
		if (details->index_count++ == 0)
			details->indexes = index;
		read_index(&row, index);
		*append_item(names, name_count) = &index->schema;
		*append_item(names, name_count) = &index->name;
	}
	decode_names(connection, names, name_count);
}

static bool
add_dueness(Facts *facts, PGconn *connection, Details *details, int count, const char **error)
{
	Table *tables = scratch_zeroed(count * sizeof(Table));
	TableDueness *dueness;

	for (int i = 0; i < count; i++)
		tables[i] = facts->tables.items[details[i].position];
	dueness = read_dueness(facts->server, connection, &facts->ages, tables, count, error);
	for (int i = 0; i < count && dueness != NULL; i++)
	{
		details[i].heap.dueness = dueness[i].heap;
		details[i].toast.dueness = dueness[i].toast;
		details[i].analyzed_at = dueness[i].analyzed_at;
		details[i].autoanalyzed_at = dueness[i].autoanalyzed_at;
	}
	return dueness != NULL;
}

static bool
read_notable(Facts *facts, PGconn *connection, const char *oids, int first, const char **error)
{
	const Server *server = facts->server;
	PGresult *result = run_query(server, connection, details_query(server, oids), error);
	int before = facts->details_count;
	const char *found = accept_details(facts, result, first);

	if (facts->details_count == before)
		return result != NULL;
	result = run_query(server, connection, indexes_query(found), error);
	accept_indexes(facts, connection, result, &facts->details[before]);
	if (result != NULL && add_dueness(facts, connection, &facts->details[before],
									  facts->details_count - before, error))
		return true;
	facts->details_count = before;
	return false;
}

bool
read_details(Facts *facts, PGconn *connection, const Database *database, int first,
			 bool are_all_notable)
{
	PQExpBuffer oids = scratch_buffer();
	const char *error;

	if (facts->tables.count == first)
		return true;
	qsort(facts->tables.items + first, facts->tables.count - first, sizeof(Table), compare_by_oid);
	for (int i = first; i < facts->tables.count; i++)
		if (are_all_notable || is_being_vacuumed(facts, &facts->tables.items[i]))
			add_oid(oids, facts->tables.items[i].heap.oid);
	add_highest(facts, first, score_size, oids);
	add_highest(facts, first, score_dead_rows, oids);
	add_highest(facts, first, score_age, oids);
	if (read_notable(facts, connection, oids->data, first, &error))
		return true;
	note_unread_tables(&facts->omissions, database, error);
	return false;
}

void
settle_details(Facts *facts)
{
	for (int i = 0; i < facts->details_count; i++)
	{
		Details *details = &facts->details[i];

		details->table = &facts->tables.items[details->position];
		details->heap.storage = &details->table->heap;
		details->toast.storage = &details->table->toast;
		details->toast.is_toast = true;
	}
}
