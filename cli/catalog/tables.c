/*
 * tables.c
 *	  The tables of one database, from the catalog and the statistics counters.
 *
 * pg_class knows a table's size as of its last VACUUM or ANALYZE, if there was
 * one.  Measuring takes a lock and too long for every table, so we measure those
 * that may be large, and only while nobody holds or awaits an exclusive lock.
 */
#include "postgres_fe.h"

#include "access/transam.h"
#include "catalog/pg_am_d.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "catalog/tables.h"
#include "client/encoding.h"
#include "client/query.h"
#include "client/rows.h"

#define MOST_MEASURED 256
#define FEWEST_PAGES_MEASURED 32
#define GUESSED_ROWS_PER_PAGE 50
#define TOAST_ROWS_PER_PAGE 4

/*
 * An access method without transaction IDs leaves relfrozenxid and relminmxid at
 * zero, which age() takes for infinitely old.  The last column says whether the row
 * counters can be trusted: a crash empties them, and they are complete again only
 * after a VACUUM or an ANALYZE.  That must have come after the last promotion, since a
 * server keeps its old counters while it is a standby, and replay adds nothing to them.
 */
static const char *
storage_columns(const Server *server, const char *alias)
{
	return format(
		"%1$s.oid, CASE WHEN %1$s.relfrozenxid <> '0' THEN age(%1$s.relfrozenxid) ELSE 0 END,"
		" CASE WHEN %1$s.relminmxid <> '0' THEN mxid_age(%1$s.relminmxid) ELSE 0 END,"
		" %1$s.relpages, %1$s.relallvisible, %2$s, %1$s.reltuples,"
		" pg_stat_get_live_tuples(%1$s.oid), pg_stat_get_dead_tuples(%1$s.oid),"
		" coalesce(greatest(pg_stat_get_last_autovacuum_time(%1$s.oid),"
		" pg_stat_get_last_vacuum_time(%1$s.oid), pg_stat_get_last_autoanalyze_time(%1$s.oid),"
		" pg_stat_get_last_analyze_time(%1$s.oid)) >= to_timestamp(%3$lld),"
		" pg_stat_get_tuples_inserted(%1$s.oid) >= greatest(%1$s.reltuples, 1))",
		alias, server->features.frozen_page_count ? format("%s.relallfrozen", alias) : "0",
		(long long) server->promoted_at);
}

/* This repeats the server's rule for who may vacuum, since a violation gets only a warning. */
static const char *
may_vacuum_column(const Server *server)
{
	if (server->is_superuser)
		return "true";
	return format("%s OR (NOT c.relisshared AND (SELECT pg_has_role(datdba, 'USAGE')"
				  " FROM pg_database WHERE datname = current_database()))",
				  server->features.maintain_privilege ? "has_table_privilege(c.oid, 'MAINTAIN')" :
														"pg_has_role(c.relowner, 'USAGE')");
}

static const char *
tables_query(const Server *server, const char *condition)
{
	return format(
		"SELECT n.nspname, c.relname, CASE WHEN c.relpages NOT BETWEEN 0 AND %d"
		" THEN (SELECT count(*) FROM pg_index WHERE indrelid = c.oid) ELSE 0 END,"
		" coalesce(h.inhparent, 0), c.relkind = 'f', c.relkind = 'p', c.relispartition,"
		" c.relhassubclass, EXISTS (SELECT FROM pg_extension WHERE extname = 'citus'),"
		" c.relisshared, c.relam = " CppAsString2(
			HEAP_TABLE_AM_OID) ","
							   " %s, has_schema_privilege(n.oid, 'USAGE'), %s, %s"
							   " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
							   " LEFT JOIN pg_class t ON t.oid = c.reltoastrelid AND t.relkind = 't'"
							   " LEFT JOIN pg_inherits h ON h.inhrelid = c.oid AND h.inhseqno = 1"
							   " AND NOT h.inhdetachpending WHERE c.relpersistence <> 't' AND (%s)",
		FEWEST_PAGES_MEASURED, may_vacuum_column(server), storage_columns(server, "c"),
		storage_columns(server, "t"), condition);
}

/* Page counts are unsigned, but the catalog shows them as int4. */
static int64
next_page_count(Row *row)
{
	int64 pages = next_number(row);

	return pages == UNKNOWN ? 0 : (uint32) pages;
}

static int64
counted_rows(const Storage *storage)
{
	return storage->live_rows + storage->dead_rows;
}

static void
read_storage(Row *row, Storage *storage, int rows_per_page)
{
	int64 oid = next_number(row);
	double catalog_rows;
	int64 rows;

	if (oid == UNKNOWN)
		return;
	storage->oid = oid;
	storage->xid_age = next_number(row);
	storage->mxid_age = next_number(row);
	storage->pages = next_page_count(row);
	storage->visible_pages = next_page_count(row);
	storage->frozen_pages = next_page_count(row);
	catalog_rows = next_real(row);
	storage->live_rows = next_number(row);
	storage->dead_rows = next_number(row);
	storage->is_counted = next_flag(row);

	rows = counted_rows(storage);
	if (storage->pages == 0)
		storage->pages = (rows + rows_per_page - 1) / rows_per_page;
	else if (catalog_rows > 0 && rows > catalog_rows)
		storage->pages = storage->pages * (rows / catalog_rows);
}

static void
read_table(Row *row, Table *table)
{
	table->shown_schema = table->schema = next_text(row);
	table->shown_name = table->name = next_text(row);
	table->index_count = next_number(row);
	table->parent = next_number(row);
	table->is_foreign = next_flag(row);
	table->is_partitioned = next_flag(row);
	table->is_partition = next_flag(row);
	table->has_children = next_flag(row);
	table->is_beside_citus = next_flag(row);
	table->is_shared = next_flag(row);
	table->is_heap = next_flag(row);
	table->may_vacuum = next_flag(row);
	table->may_use_schema = next_flag(row);
	read_storage(row, &table->heap, GUESSED_ROWS_PER_PAGE);
	read_storage(row, &table->toast, TOAST_ROWS_PER_PAGE);
	table->is_catalog = table->heap.oid < FirstNormalObjectId;
}

static bool
is_worth_measuring(const Table *table)
{
	if (table->is_partitioned || table->is_foreign)
		return false;

	/* The number of rows counts too, because each row may fill a page. */
	if (Max(table_pages(table), counted_rows(&table->heap) + counted_rows(&table->toast)) >=
		FEWEST_PAGES_MEASURED)
		return true;

	/* Without counters, a table of any size can look empty. */
	return !table->is_catalog && !table->heap.is_counted;
}

static int
compare_for_measuring(const void *left, const void *right)
{
	const Table *a = *(Table *const *) left;
	const Table *b = *(Table *const *) right;

	if (table_pages(a) != table_pages(b))
		return table_pages(a) > table_pages(b) ? -1 : 1;
	return (table_xid_age(b) > table_xid_age(a)) - (table_xid_age(b) < table_xid_age(a));
}

static void
accept_size(Storage *storage, int64 pages)
{
	if (pages != UNKNOWN)
		storage->pages = pages;
}

/* The short lock_timeout is for a lock that is taken after we looked.  The estimates then stand. */
static void
measure_tables(const Server *server, PGconn *connection, Table **tables, int count)
{
	PQExpBuffer values = scratch_buffer();
	const char *error;
	const char *sql;

	for (int i = 0; i < count; i++)
		appendPQExpBuffer(values, "%s(%d, %u::oid, %u::oid)", i > 0 ? ", " : "", i,
						  tables[i]->heap.oid, tables[i]->toast.oid);
	sql = format("SET LOCAL lock_timeout = '1ms'; WITH locked AS (SELECT relation FROM pg_locks"
				 " WHERE locktype = 'relation' AND mode = 'AccessExclusiveLock')"
				 " SELECT position, (SELECT count(*) FROM pg_index WHERE indrelid = heap),"
				 " CASE WHEN heap NOT IN (TABLE locked) THEN pg_relation_size(heap) / %1$d END,"
				 " CASE WHEN toast NOT IN (TABLE locked) THEN pg_relation_size(toast) / %1$d END"
				 " FROM (VALUES %2$s) AS v (position, heap, toast)",
				 server->block_size, values->data);

	for_each_row(row, run_query(server, connection, sql, &error))
	{
		Table *table = tables[next_number(&row)];

		table->index_count = next_number(&row);
		accept_size(&table->heap, next_number(&row));
		accept_size(&table->toast, next_number(&row));
	}
}

static void
measure_largest(const Server *server, PGconn *connection, Table *tables, int count)
{
	Table **candidates = NULL;
	int candidate_count = 0;

	for (int i = 0; i < count; i++)
		if (is_worth_measuring(&tables[i]))
			*append_item(candidates, candidate_count) = &tables[i];
	if (candidate_count == 0)
		return;
	qsort(candidates, candidate_count, sizeof(Table *), compare_for_measuring);
	measure_tables(server, connection, candidates, Min(candidate_count, MOST_MEASURED));
}

static void
decode_table_names(PGconn *connection, Table *tables, int count)
{
	const char ***names = NULL;
	int name_count = 0;

	for (int i = 0; i < count; i++)
	{
		*append_item(names, name_count) = &tables[i].shown_schema;
		*append_item(names, name_count) = &tables[i].shown_name;
	}
	decode_names(connection, names, name_count);
}

void
note_unread_tables(Omissions *omissions, const Database *database, const char *error)
{
	note_omission(omissions,
				  format("The tables of database %s could not be read: %s.",
						 shown_identifier(database->name), error),
				  NULL);
}

bool
read_tables(const Server *server, PGconn *connection, const Database *database,
			const char *condition, TableList *tables, Omissions *omissions)
{
	return read_relations(server, connection, database,
						  format("c.relkind IN ('r', 'm', 'p') AND (%s)", condition), tables,
						  omissions);
}

bool
read_relations(const Server *server, PGconn *connection, const Database *database,
			   const char *condition, TableList *tables, Omissions *omissions)
{
	const char *error;
	PGresult *result = run_query(server, connection, tables_query(server, condition), &error);
	int first = tables->count;

	if (result == NULL)
	{
		note_unread_tables(omissions, database, error);
		return false;
	}
	for_each_row(row, result)
	{
		Table *table = append_item(tables->items, tables->count);

		table->database = database;
		read_table(&row, table);
		if (table->is_partitioned)
			table->heap = (Storage){.oid = table->heap.oid};
	}
	if (tables->count > first)
	{
		decode_table_names(connection, tables->items + first, tables->count - first);
		measure_largest(server, connection, tables->items + first, tables->count - first);
	}
	return true;
}

int64
table_xid_age(const Table *table)
{
	return Max(table->heap.xid_age, table->toast.xid_age);
}

int64
table_mxid_age(const Table *table)
{
	return Max(table->heap.mxid_age, table->toast.mxid_age);
}

int64
table_pages(const Table *table)
{
	return table->heap.pages + table->toast.pages;
}

static int64
dead_pages(const Storage *storage)
{
	if (!storage->is_counted)
		return storage->pages == 0 ? 0 : UNKNOWN;
	if (storage->dead_rows == 0)
		return 0;
	return 1 + (storage->pages - 1) * ((double) storage->dead_rows / counted_rows(storage));
}

/* Estimates the pages that dead rows take, assuming that they are as wide as live ones. */
int64
table_dead_pages(const Table *table)
{
	int64 heap = dead_pages(&table->heap);
	int64 toast = dead_pages(&table->toast);

	return heap == UNKNOWN || toast == UNKNOWN ? UNKNOWN : heap + toast;
}

int64
unfrozen_pages(const Storage *storage)
{
	return Max(storage->pages - storage->frozen_pages, 0);
}

int64
table_unfrozen_pages(const Table *table)
{
	return unfrozen_pages(&table->heap) + unfrozen_pages(&table->toast);
}

const char *
shown_table_name(const Table *table)
{
	return format("%s.%s.%s", shown_identifier(table->database->name),
				  shown_identifier(table->shown_schema), shown_identifier(table->shown_name));
}

bool
is_permitted(const Table *table)
{
	return table->may_vacuum && table->may_use_schema;
}

const char *
grant_for_table(const Server *server, const Table *table)
{
	Assert(!is_permitted(table));
	if (table->may_vacuum)
		return grant_to_role(server,
							 format("USAGE ON SCHEMA %s", shown_identifier(table->shown_schema)));
	return server->features.maintain_privilege ? grant_to_role(server, "pg_maintain") : NULL;
}
