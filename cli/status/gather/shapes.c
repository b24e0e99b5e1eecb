/*
 * shapes.c
 *	  Reads what housekeeping needs: the columns of the largest tables and of their
 *	  indexes, the sizes of those indexes, and the tables that have partitions.
 *
 * All of it is from the catalog.  No row of a user's table is read.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/encoding.h"
#include "client/query.h"
#include "client/rows.h"
#include "status/gather/details.h"
#include "status/gather/shapes.h"

/* Of each database.  Looking up a column's statistics is slow. */
#define MOST_SHAPED 256
#define LEAST_SHAPED_BYTES (1024 * 1024)

/* An index's column has the statistics of its table's column, unless it is an expression. */
static const char *
columns_query(const char *relations)
{
	return format(
		"SELECT position - 1, a.attlen, CASE a.attalign WHEN 'd' THEN 8 WHEN 'i' THEN 4"
		" WHEN 's' THEN 2 ELSE 1 END, s.null_frac, s.avg_width, s.n_distinct,"
		" has_column_privilege(c.oid, source.attnum, 'SELECT') AND NOT row_security_active(c.oid),"
		" i.indnatts = i.indnkeyatts AND NOT i.indisunique AND coalesce((SELECT collisdeterministic"
		" FROM pg_collation WHERE oid = a.attcollation), true) AND EXISTS (SELECT FROM pg_opclass"
		" JOIN pg_amproc ON (amprocfamily, amproclefttype, amprocnum) = (opcfamily, opcintype, 4)"
		" WHERE pg_opclass.oid = i.indclass[a.attnum - 1])"
		" FROM unnest('{%s}'::oid[]) WITH ORDINALITY AS v (oid, position)"
		" JOIN pg_attribute a ON a.attrelid = v.oid AND a.attnum > 0 AND NOT a.attisdropped"
		" AND a.attgenerated <> 'v' LEFT JOIN pg_index i ON i.indexrelid = v.oid"
		" JOIN pg_attribute source ON source.attrelid ="
		" CASE WHEN i.indkey[a.attnum - 1] <> 0 THEN i.indrelid ELSE v.oid END"
		" AND source.attnum = coalesce(nullif(i.indkey[a.attnum - 1], 0), a.attnum)"
		" JOIN pg_class c ON c.oid = source.attrelid JOIN pg_namespace n ON n.oid = c.relnamespace"
		" LEFT JOIN LATERAL (SELECT * FROM pg_stats WHERE schemaname = n.nspname"
		" AND tablename = c.relname AND attname = source.attname AND NOT inherited LIMIT 1) s ON true"
		" ORDER BY position, a.attnum",
		relations);
}

/* The short lock_timeout is for a lock that is taken after we looked.  The estimates then stand. */
static const char *
sizes_query(const Server *server, const char *indexes)
{
	return format(
		"SET LOCAL lock_timeout = '1ms'; SELECT CASE WHEN oid NOT IN (SELECT relation"
		" FROM pg_locks WHERE locktype = 'relation' AND mode = 'AccessExclusiveLock')"
		" THEN pg_relation_size(oid) / %d END"
		" FROM unnest('{%s}'::oid[]) WITH ORDINALITY AS v (oid, position) ORDER BY position",
		server->block_size, indexes);
}

static const char repack_query[] = "SELECT FROM pg_extension WHERE extname = 'pg_repack'";

/* The relations that one query asks about, and where its answers go. */
typedef struct Batch
{
	PQExpBuffer shaped_oids;
	Shape **shapes;
	int shape_count;
	PQExpBuffer index_oids;
	TableIndex **indexes;
	int index_count;
} Batch;

static void
add_to_batch(Batch *batch, Details *details, Oid table)
{
	add_oid(batch->shaped_oids, table);
	*append_item(batch->shapes, batch->shape_count) = &details->shape;
	for (int i = 0; i < details->index_count; i++)
	{
		TableIndex *index = &details->indexes[i];

		add_oid(batch->index_oids, index->oid);
		*append_item(batch->indexes, batch->index_count) = index;
		add_oid(batch->shaped_oids, index->oid);
		*append_item(batch->shapes, batch->shape_count) = &index->shape;
	}
}

static void
read_column(Row *row, Shape *shape)
{
	Column *column = append_item(shape->columns, shape->count);

	column->length = next_number(row);
	column->alignment = next_number(row);
	column->null_share = next_real(row);
	column->width = next_number(row);
	column->distinct = next_real(row);
	column->is_hidden = !next_flag(row);
	column->merges_duplicates = next_flag(row);
}

typedef struct Candidate
{
	Details *details;
	int64 pages;
} Candidate;

static int
compare_candidates(const void *left, const void *right)
{
	int64 a = ((const Candidate *) left)->pages;
	int64 b = ((const Candidate *) right)->pages;

	return (a < b) - (a > b);
}

static Batch
choose_largest(Facts *facts, int first)
{
	Batch batch = {.shaped_oids = scratch_buffer(), .index_oids = scratch_buffer()};
	int count = facts->details_count - first;
	Candidate *candidates = scratch_zeroed(count * sizeof(Candidate));

	for (int i = 0; i < count; i++)
	{
		Details *details = &facts->details[first + i];

		candidates[i] = (Candidate){details, table_pages(&facts->tables.items[details->position])};
		for (int j = 0; j < details->index_count; j++)
			candidates[i].pages += details->indexes[j].pages;
	}
	qsort(candidates, count, sizeof(Candidate), compare_candidates);
	for (int i = 0; i < Min(count, MOST_SHAPED); i++)
	{
		Details *details = candidates[i].details;
		bool may_lack_statistics =
			details->analyzed_at == UNKNOWN && details->heap.catalog_rows >= NOTABLE_ROWS;

		if (pages_to_bytes(facts, candidates[i].pages) >= LEAST_SHAPED_BYTES || may_lack_statistics)
			add_to_batch(&batch, details, facts->tables.items[details->position].heap.oid);
	}
	return batch;
}

static void
note_failure(Facts *facts, const Database *database, const char *error)
{
	note_omission(&facts->omissions,
				  format("The housekeeping of database %s could not be read: %s.",
						 shown_identifier(database->name), error),
				  NULL);
}

void
read_shapes(Facts *facts, PGconn *connection, const Database *database, int first)
{
	const Server *server = facts->server;
	bool has_repack;
	bool is_any_hidden = false;
	const char *error;
	PGresult *result;
	Batch batch;

	if (first == facts->details_count)
		return;
	batch = choose_largest(facts, first);
	if (batch.shape_count == 0)
		return;
	result = run_query(server, connection, columns_query(batch.shaped_oids->data), &error);
	if (result == NULL)
		note_failure(facts, database, error);
	for_each_row(row, result)
	{
		int position = next_number(&row);

		if (position >= 0 && position < batch.shape_count)
			read_column(&row, batch.shapes[position]);
	}
	for_each_row(row,
				 run_query(server, connection, sizes_query(server, batch.index_oids->data), &error))
	{
		int64 pages = next_number(&row);

		if (pages != UNKNOWN && row.number >= 0 && row.number < batch.index_count)
			batch.indexes[row.number]->pages = pages;
	}

	has_repack = PQntuples(run_query(server, connection, repack_query, &error)) > 0;
	for (Details *each = facts->details + first; each < facts->details + facts->details_count;
		 each++)
	{
		each->has_pg_repack = has_repack;
		for (int i = 0; i < each->shape.count; i++)
			is_any_hidden |= each->shape.columns[i].is_hidden && each->shape.columns[i].length < 0;
	}
	if (is_any_hidden)
		note_omission(&facts->omissions,
					  "Free space is underestimated in the tables that this role may not read, as "
					  "the widths of their columns are hidden.",
					  NULL);
}

/* VACUUM sets the reltuples of a parent by inheritance, so only its counters tell of an ANALYZE. */
static const char *
parents_query(const char *condition)
{
	return format(
		"WITH RECURSIVE family (root, oid) AS (SELECT oid, oid FROM pg_class c WHERE relhassubclass"
		" AND relkind IN ('p', 'r') AND relpersistence <> 't' AND NOT relispartition AND (%s)"
		" UNION SELECT root, inhrelid FROM family JOIN pg_inherits ON inhparent = oid),"
		" total AS (SELECT root, sum(greatest(reltuples, pg_stat_get_live_tuples(oid))) AS rows"
		" FROM family JOIN pg_class USING (oid) WHERE relkind = 'r' AND oid <> root GROUP BY root)"
		" SELECT nspname, relname, relkind = 'p', rows::int8, CASE WHEN relkind = 'p' THEN reltuples"
		" WHEN coalesce(pg_stat_get_last_analyze_time(root), pg_stat_get_last_autoanalyze_time(root))"
		" IS NULL THEN -1 ELSE rows END"
		" FROM total JOIN pg_class c ON c.oid = root JOIN pg_namespace n ON n.oid = relnamespace",
		condition);
}

void
read_parents(Facts *facts, PGconn *connection, const Database *database, const char *condition)
{
	const char *error;
	PGresult *result = run_query(facts->server, connection, parents_query(condition), &error);
	int first = facts->parent_count;
	const char ***names = NULL;
	int name_count = 0;

	if (result == NULL)
		note_failure(facts, database, error);
	for_each_row(row, result)
	{
		Parent *parent = append_item(facts->parents, facts->parent_count);

		parent->database = database;
		parent->schema = next_text(&row);
		parent->name = next_text(&row);
		parent->is_partitioned = next_flag(&row);
		parent->rows = next_number(&row);
		parent->analyzed_rows = next_real(&row);
	}
	for (int i = first; i < facts->parent_count; i++)
	{
		*append_item(names, name_count) = &facts->parents[i].schema;
		*append_item(names, name_count) = &facts->parents[i].name;
	}
	decode_names(connection, names, name_count);
}
