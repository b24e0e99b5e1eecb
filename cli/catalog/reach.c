/*
 * reach.c
 *	  The tables that Citus and TimescaleDB add to a statement that names another.
 *
 * Citus sends a statement on a distributed table to each of its shards, on every
 * node.  TimescaleDB adds a hypertable's chunks, and the tables that hold their
 * compressed rows.  Every role may read the catalogs that say so.
 *
 * A link that we miss costs a second vacuum, but a false one would cost the only
 * one.  So a link counts as followed only in releases that are known to follow it.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "base/units.h"
#include "catalog/reach.h"
#include "client/query.h"
#include "client/rows.h"

/* Releases of TimescaleDB, as the major number times 100 plus the minor. */
#define FIRST_TO_LIST_COMPRESSED 219
#define FIRST_TO_FOLLOW_FROM_CHUNK 229
#define LAST_KNOWN_TO_IGNORE_ONLY 231

static const char extensions_query[] =
	"SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus'),"
	" current_setting('" CITUS_PROPAGATION_SETTING "', true) = 'on',"
	" (SELECT part[1]::int * 100 + part[2]::int FROM pg_extension,"
	" regexp_match(extversion, '^([0-9]+)[.]([0-9]+)') AS part WHERE extname = 'timescaledb')";

static const char distributed_query[] =
	"SELECT logicalrelid::oid, true, count(*),"
	" count(*) FILTER (WHERE groupid <> (SELECT groupid FROM pg_dist_local_group))"
	" FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) GROUP BY 1";

/*
 * A shard has its table's name and its own number, with a hash in between if the name
 * had to be cut.  Citus's functions for this fail while its upgrade is half done.
 */
static const char shards_query[] =
	"SELECT t.oid, s.oid, false FROM pg_dist_shard JOIN pg_dist_placement USING (shardid)"
	" JOIN pg_dist_local_group USING (groupid) JOIN pg_class t ON t.oid = logicalrelid"
	" JOIN pg_class s ON substring(s.relname FROM '_([0-9]+)$') = shardid::text"
	" AND s.relnamespace = t.relnamespace AND s.relkind IN ('r', 'p')"
	" WHERE s.relname = t.relname || '_' || shardid"
	" OR octet_length(s.relname::text) >= 60 AND s.relname ~ '_[0-9a-f]{8}_[0-9]+$'";

#define HYPERTABLES                                                                                \
	"(SELECT c.oid FROM _timescaledb_catalog.hypertable"                                           \
	" JOIN pg_namespace n ON nspname = schema_name"                                                \
	" JOIN pg_class c ON relnamespace = n.oid AND relname = table_name) AS hypertable"

static const char hypertables_query[] = "SELECT oid, false, 0, 0 FROM " HYPERTABLES;

static const char chunks_query[] =
	"SELECT inhparent, inhrelid, false FROM " HYPERTABLES " JOIN pg_inherits ON inhparent = oid"
	" WHERE inhrelid IN (SELECT oid FROM pg_class WHERE relkind = 'r')";

static const char compressed_query[] =
	"SELECT source, compress_relid::oid, source = inhrelid"
	" FROM _timescaledb_catalog.compression_settings JOIN pg_inherits ON inhrelid = relid,"
	" unnest(ARRAY[inhparent, inhrelid]) AS source WHERE compress_relid IS NOT NULL ORDER BY 3";

static bool
add_spreads(Reach *reach, const PGresult *result)
{
	for_each_row(row, result)
	{
		Spread *spread = append_item(reach->spreads, reach->spread_count);

		spread->table = next_number(&row);
		spread->is_distributed = next_flag(&row);
		spread->shards = next_number(&row);
		spread->remote_shards = next_number(&row);
	}
	return result != NULL;
}

/* The third column says whether the link begins at a chunk. */
static bool
add_links(Reach *reach, const PGresult *result, bool is_followed, bool is_followed_from_chunk)
{
	for_each_row(row, result)
	{
		Link *link = append_item(reach->links, reach->link_count);

		link->from = next_number(&row);
		link->to = next_number(&row);
		link->is_followed = next_flag(&row) ? is_followed_from_chunk : is_followed;
	}
	return result != NULL;
}

static bool
read_citus(const Server *server, PGconn *connection, Reach *reach, const char **error)
{
	return add_spreads(reach, run_query(server, connection, distributed_query, error)) &&
		   add_links(reach, run_query(server, connection, shards_query, error), reach->passes_on,
					 false);
}

/*
 * These catalogs are TimescaleDB's own affair, and a release may change them.  Without
 * them chunks are only processed twice, so that is no reason to leave a database out.
 * But a part of them would have us leave work to chunks that we have not selected.
 */
static void
read_timescaledb(const Server *server, PGconn *connection, int64 release, Reach *reach)
{
	const char *error;
	const PGresult *hypertables = run_query(server, connection, hypertables_query, &error);
	const PGresult *chunks = run_query(server, connection, chunks_query, &error);
	bool lists_compressed = release >= FIRST_TO_LIST_COMPRESSED;
	const PGresult *compressed =
		lists_compressed ? run_query(server, connection, compressed_query, &error) : NULL;

	if (hypertables == NULL || chunks == NULL || (lists_compressed && compressed == NULL))
		return;
	reach->adds_chunks_after_only = release <= LAST_KNOWN_TO_IGNORE_ONLY;
	reach->lists_compressed = lists_compressed;
	(void) add_spreads(reach, hypertables);
	(void) add_links(reach, chunks, true, false);
	(void) add_links(reach, compressed, true, release >= FIRST_TO_FOLLOW_FROM_CHUNK);
}

static int
compare_spreads(const void *left, const void *right)
{
	Oid a = ((const Spread *) left)->table;
	Oid b = ((const Spread *) right)->table;

	return (a > b) - (a < b);
}

bool
read_reach(const Server *server, PGconn *connection, bool stays_here, Reach *reach,
		   const char **error)
{
	Row row = first_row(run_query(server, connection, extensions_query, error));
	bool has_citus = next_flag(&row);
	bool propagates = next_flag(&row);
	int64 timescaledb = next_number(&row);

	*reach = (Reach){.passes_on = has_citus && propagates && !stays_here};
	if (row.result == NULL || (has_citus && !read_citus(server, connection, reach, error)))
		return false;
	if (timescaledb != UNKNOWN)
		read_timescaledb(server, connection, timescaledb, reach);
	if (reach->spread_count > 0)
		qsort(reach->spreads, reach->spread_count, sizeof(Spread), compare_spreads);
	return true;
}

const Spread *
find_spread(const Reach *reach, Oid table)
{
	if (reach->spread_count == 0)
		return NULL;
	return bsearch(&(Spread){.table = table}, reach->spreads, reach->spread_count, sizeof(Spread),
				   compare_spreads);
}

const char *
with_linked_tables(const Reach *reach, const char *oids)
{
	PQExpBuffer from = scratch_buffer();
	PQExpBuffer to = scratch_buffer();

	if (reach->link_count == 0)
		return oids;
	for (int i = 0; i < reach->link_count; i++)
	{
		appendPQExpBuffer(from, "%s%u", i > 0 ? "," : "", reach->links[i].from);
		appendPQExpBuffer(to, "%s%u", i > 0 ? "," : "", reach->links[i].to);
	}
	return format("(%1$s || ARRAY(SELECT target FROM unnest('{%2$s}'::oid[], '{%3$s}'::oid[])"
				  " AS link (source, target) WHERE source = ANY (%1$s)))",
				  oids, from->data, to->data);
}
