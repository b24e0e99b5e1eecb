/*
 * eligibility.c
 *	  The one rule for which tables the engine takes.
 *
 * The engine takes users' heap tables that live in shared buffers.  A partitioned
 * table stores nothing, and each of its partitions is judged by itself.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/catalog.h"
#include "catalog/pg_am_d.h"
#include "commands/vacuum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "command/eligibility.h"

/* Returns NULL if the engine takes the table. */
static const char *
reason_for_stock(const FormData_pg_class *class, bool has_foreign_methods)
{
	if (!RELKIND_HAS_TABLE_AM(class->relkind))
		return "it stores no rows itself";
	if (IsCatalogRelationOid(class->oid))
		return "it is a system catalog";
	if (class->relpersistence == RELPERSISTENCE_TEMP)
		return "it is temporary";
	if (class->relam != HEAP_TABLE_AM_OID || has_foreign_methods)
		return "its access method is not heap";
	return NULL;
}

bool
eligibility_admits(const FormData_pg_class *class)
{
	return reason_for_stock(class, false) == NULL;
}

/* Another extension may replace an open table's methods, which the catalog does not show. */
bool
eligibility_leaves_to_stock(Relation table, uint32 options)
{
	const char *reason =
		reason_for_stock(table->rd_rel, table->rd_tableam != GetHeapamTableAmRoutine());

	if (reason != NULL && (options & VACOPT_VERBOSE))
		ereport(INFO, errmsg("pg_upkeep: \"%s.%s\" is left to stock VACUUM, because %s",
							 get_namespace_name(RelationGetNamespace(table)),
							 RelationGetRelationName(table), reason));
	return reason != NULL;
}
