/*
 * named.c
 *	  Finds the table that --table names.
 *
 * A TOAST table or an index stands for its table, and a partitioned table for its
 * partitions.  pg_partition_tree would lock each of those, so we walk the catalog.
 */
#include "postgres_fe.h"

#include "mb/pg_wchar.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "catalog/reach.h"
#include "client/encoding.h"
#include "client/query.h"
#include "client/rows.h"
#include "status/gather/named.h"

/* The name must be looked up under the user's own search_path, so all else is qualified. */
static int64
look_up_bytes(const Facts *facts, PGconn *connection, const char *bytes, const char **error)
{
	const char *encoding = PQparameterStatus(connection, "server_encoding");
	int length = (int) strlen(bytes);
	Row row;

	if (encoding != NULL &&
		pg_encoding_verifymbstr(pg_char_to_encoding(encoding), bytes, length) != length)
		return UNKNOWN;
	row = first_row(run_statement(
		facts->server, connection,
		format("SELECT pg_catalog.to_regclass(%s)::pg_catalog.oid", sql_bytes(bytes)), error));
	return next_number(&row);
}

static const char *
family_query(int64 oid)
{
	return format(
		"WITH RECURSIVE part (oid) AS (SELECT coalesce((SELECT indrelid FROM pg_index"
		" WHERE indexrelid = %1$u), %1$u)), family (oid) AS (SELECT coalesce((SELECT oid"
		" FROM pg_class WHERE reltoastrelid = part.oid), oid) FROM part"
		" UNION SELECT inhrelid FROM family JOIN pg_class USING (oid)"
		" JOIN pg_inherits ON inhparent = oid WHERE relkind = 'p')"
		" SELECT array_agg(oid), bool_or(relkind IN ('r', 'm') AND relpersistence <> 't'),"
		" bool_or(relpersistence = 't'), bool_or(relkind = 'p')"
		" FROM family JOIN pg_class USING (oid)",
		(Oid) oid);
}

static const char *
refuse(Facts *facts, const char *name, const char *why, const char *hint)
{
	facts->error = format("--table=%s: %s", printable(name), why);
	facts->hint = hint;
	return "false";
}

/* The rows of a distributed table or a hypertable are in its shards or chunks. */
static const char *
with_shards_and_chunks(Facts *facts, PGconn *connection, const char *name, Oid oid,
					   const char *oids)
{
	const Spread *spread;
	const char *error;
	Reach reach;

	if (!read_reach(facts->server, connection, true, &reach, &error))
		return refuse(facts, name, error, STATE_HINT);
	if ((spread = find_spread(&reach, oid)) != NULL && spread->remote_shards > 0)
		note_omission(&facts->omissions,
					  format("The table has %s on other nodes. Run this command there too.",
							 format_counted(spread->remote_shards, "shard")),
					  NULL);
	return format("c.oid IN (SELECT unnest(%s))",
				  with_linked_tables(&reach, format("'%s'::oid[]", oids)));
}

const char *
look_up_table(Facts *facts, PGconn *connection, const char *name)
{
	const char *encoded = encode_typed(connection, name);
	const char *error = "there is no such table";
	int64 oid = look_up_bytes(facts, connection, encoded, &error);
	const char *oids;
	Row row;

	if (oid == UNKNOWN && encoded != name)
		oid = look_up_bytes(facts, connection, name, &error);
	if (oid == UNKNOWN)
		return refuse(facts, name, error,
					  "Name its database, and write the table as in SQL, with its schema.");
	row = first_row(run_query(facts->server, connection, family_query(oid), &error));
	if (row.result == NULL)
		return refuse(facts, name, error, STATE_HINT);
	oids = next_text(&row);
	if (next_flag(&row))
		return with_shards_and_chunks(facts, connection, name, (Oid) oid, oids);
	if (next_flag(&row))
		return refuse(facts, name, "autovacuum never takes a temporary table",
					  "Only its own session can vacuum it.");
	return refuse(facts, name,
				  next_flag(&row) ? "it has no partition that could be vacuumed" :
									"it is not a table or a materialized view",
				  NULL);
}
