/*
 * statistics.c
 *	  Which tables lack statistics for the planner, as after an upgrade.
 *
 * This goes by the views, because a managed service lets nobody read the
 * catalogs beneath them.  What a view hides from our role counts as missing.
 */
#include "postgres_fe.h"

#include "vacuum/statistics.h"

/* A table may have statistics for its own rows, for those of its whole family, or both. */
#define WANTED_SCOPES                                                                              \
	"(SELECT false WHERE c.relkind <> 'p' UNION ALL SELECT true WHERE c.relhassubclass"            \
	" AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)) AS scope (inherited)"

/* Each part takes the statistics that ANALYZE would gather, and subtracts those that exist. */
const char missing_statistics_condition[] =
	/* Columns.  A virtual one has no values to sample. */
	"(EXISTS (SELECT attname, inherited FROM pg_attribute, " WANTED_SCOPES
	" WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped"
	" AND coalesce(attstattarget, -1) <> 0 AND attgenerated <> 'v'"
	" EXCEPT SELECT attname, inherited FROM pg_stats"
	" WHERE schemaname = n.nspname AND tablename = c.relname)"

	/* Expressions of indexes. */
	" OR EXISTS (SELECT FROM pg_index JOIN pg_class i ON i.oid = indexrelid"
	" WHERE indrelid = c.oid AND indexprs IS NOT NULL AND i.relkind = 'i'"
	" AND EXISTS (SELECT attname FROM pg_attribute WHERE attrelid = indexrelid"
	" AND indkey[attnum - 1] = 0 AND coalesce(attstattarget, -1) <> 0"
	" EXCEPT SELECT attname FROM pg_stats WHERE schemaname = n.nspname AND tablename = i.relname))"

	/* CREATE STATISTICS. */
	" OR EXISTS (SELECT stxnamespace::regnamespace::text, stxname, inherited"
	" FROM pg_statistic_ext, " WANTED_SCOPES
	" WHERE stxrelid = c.oid AND coalesce(stxstattarget, -1) <> 0"
	" EXCEPT SELECT quote_ident(statistics_schemaname), statistics_name, inherited"
	" FROM pg_stats_ext WHERE schemaname = n.nspname AND tablename = c.relname))";

/* Lists the tables that may have statistics which the views hide from our role. */
const char hidden_statistics_query[] =
	"SELECT oid FROM pg_class c WHERE relkind IN ('r', 'm', 'p', 'f') AND reltuples >= 0"
	" AND (row_security_active(oid) OR NOT has_table_privilege(oid, 'SELECT')"
	" OR NOT pg_has_role(relowner, 'USAGE') AND (oid IN (SELECT stxrelid FROM pg_statistic_ext)"
	" OR oid IN (SELECT indrelid FROM pg_index WHERE indexprs IS NOT NULL)))";
