/*
 * targets.c
 *	  The tables that a VACUUM statement covers.
 *
 * No lock is kept, so every entry is checked again when its turn comes.  Only a
 * table that the user named has a RangeVar, and only such a table draws a
 * warning when it turns out to be locked or gone.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "command/targets.h"
#include "compat/vacuum.h"

static List *
whole_database(uint32 options)
{
	Relation classes = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(classes, InvalidOid, false, NULL, 0, NULL);
	List *targets = NIL;
	HeapTuple row;

	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_class class = (Form_pg_class) GETSTRUCT(row);
		bool is_table = class->relkind == RELKIND_RELATION || class->relkind == RELKIND_MATVIEW ||
						class->relkind == RELKIND_PARTITIONED_TABLE;

		if (is_table && vacuum_is_permitted_for_relation(class->oid, class, options))
			targets = lappend(targets, makeVacuumRelation(NULL, class->oid, NIL));
	}

	systable_endscan(scan);
	table_close(classes, AccessShareLock);
	return targets;
}

/* If the user may not vacuum the table, this also gives the server's warning. */
static bool
is_permitted(Oid table, uint32 options)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	bool permitted;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for relation %u", table);
	permitted = vacuum_is_permitted_for_relation(table, (Form_pg_class) GETSTRUCT(row), options);
	ReleaseSysCache(row);
	return permitted;
}

static List *
append_descendants(List *targets, Oid parent, const VacuumRelation *named)
{
	bool partitioned = get_rel_relkind(parent) == RELKIND_PARTITIONED_TABLE;
	bool wanted = COMPAT_HAS_VACUUM_ONLY ? named->relation->inh : partitioned;
	List *family = wanted ? find_all_inheritors(parent, NoLock, NULL) : NIL;

	if (partitioned && !wanted)
		ereport(WARNING, errmsg("VACUUM ONLY of partitioned table \"%s\" has no effect",
								named->relation->relname));

	foreach_oid(member, family)
	{
		if (member != parent)
			targets = lappend(targets, makeVacuumRelation(NULL, member, named->va_cols));
	}
	return targets;
}

static List *
append_named(List *targets, const VacuumRelation *named, uint32 options)
{
	int lookup = (options & VACOPT_SKIP_LOCKED) ? RVR_SKIP_LOCKED : 0;
	Oid table = RangeVarGetRelidExtended(named->relation, AccessShareLock, lookup, NULL, NULL);

	if (!OidIsValid(table))
	{
		ereport(
			WARNING, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg("skipping vacuum of \"%s\" --- lock not available", named->relation->relname));
		return targets;
	}

	if (is_permitted(table, options))
		targets = lappend(targets, makeVacuumRelation(named->relation, table, named->va_cols));
	targets = append_descendants(targets, table, named);

	/* Holding several tables' locks at once would invite deadlocks. */
	UnlockRelationOid(table, AccessShareLock);
	return targets;
}

/* Turns a statement's VacuumRelations into one with an OID for each table to visit. */
List *
targets_list(List *named, uint32 options)
{
	List *targets = NIL;

	Assert(IsTransactionState());
	if (named == NIL)
		return whole_database(options);

	foreach_node(VacuumRelation, entry, named)
	{
		/* An earlier hook may have resolved the entry already. */
		if (OidIsValid(entry->oid))
			targets = lappend(targets, entry);
		else
			targets = append_named(targets, entry, options);
	}
	return targets;
}
