/*
 * admission.c
 *	  Opens the table that a file belongs to, if a pass may work on it now.
 *
 * A pass takes only a reader's lock, as the server's pruning on access does.
 * So it keeps out no vacuum, ANALYZE or index build, and they do not keep it out.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/reloptions.h"
#include "catalog/dependency.h"
#include "storage/lmgr.h"
#include "utils/rel.h"
#include "utils/relfilenumbermap.h"
#include "utils/syscache.h"

#include "command/eligibility.h"
#include "early/admission.h"

static EarlyFilter user_takes;

void
early_set_filter(EarlyFilter filter)
{
	user_takes = filter;
}

/* A TOAST table depends on its owner in the way that an identity column's sequence does. */
static Oid
owner_of(Relation table)
{
	Oid owner = RelationGetRelid(table);
	int32 column;

	if (table->rd_rel->relkind == RELKIND_TOASTVALUE)
		(void) sequenceIsOwned(RelationGetRelid(table), DEPENDENCY_INTERNAL, &owner, &column);
	return owner;
}

/* The relation is not locked, so it may be gone. */
static const StdRdOptions *
stored_options(Oid relation)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relation));
	bool is_null = true;
	Datum text = row != NULL ? SysCacheGetAttr(RELOID, row, Anum_pg_class_reloptions, &is_null) : 0;

	if (is_null)
		return NULL;
	return (StdRdOptions *) heap_reloptions(((Form_pg_class) GETSTRUCT(row))->relkind, text, false);
}

/* As for autovacuum, a TOAST table without storage parameters has its owner's. */
static bool
is_for_us(Relation table)
{
	const StdRdOptions *options = (StdRdOptions *) table->rd_options;
	Oid owner;

	if (eligibility_leaves_to_stock(table, 0) || !RelationNeedsWAL(table))
		return false;

	owner = owner_of(table);
	if (options == NULL)
		options = stored_options(owner);
	return (options == NULL || options->autovacuum.enabled) &&
		   (user_takes == NULL || user_takes(RelationGetRelid(table), owner));
}

/* The transactions that wrote to the file have ended, so if it has no table now, it never will. */
Relation
admission_open(RelFileLocator file, bool *is_refused)
{
	Oid id = RelidByRelfilenumber(file.spcOid, file.relNumber);
	Relation table = NULL;

	*is_refused = false;
	if (OidIsValid(id))
	{
		if (!ConditionalLockRelationOid(id, AccessShareLock))
			return NULL;
		table = try_relation_open(id, NoLock);
	}
	if (table != NULL && RelFileLocatorEquals(table->rd_locator, file) && is_for_us(table))
		return table;

	if (table != NULL)
		relation_close(table, NoLock);
	*is_refused = true;
	return NULL;
}
