/*
 * orphans.c
 *	  Drops the temporary tables that a session has left behind.
 *
 * Only its own session can vacuum a temporary table, so one that outlives the
 * session would hold the database's frozen horizon back for ever.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace_d.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "scheduler/orphans.h"

#define DELETION_FLAGS                                                                             \
	(PERFORM_DELETION_INTERNAL | PERFORM_DELETION_QUIETLY | PERFORM_DELETION_SKIP_EXTENSIONS)

/* A TOAST table goes with the table that owns it. */
bool
orphans_include(Form_pg_class class)
{
	return class->relpersistence == RELPERSISTENCE_TEMP && class->relkind == RELKIND_RELATION &&
		   checkTempNamespaceStatus(class->relnamespace) == TEMP_NAMESPACE_IDLE;
}

/*
 * The table is judged under its lock, since its OID may have gone to a new table.  A
 * session that takes the schema over empties it first, and the lock on the schema
 * keeps us from deadlocking with that.
 */
static Outcome
drop_if_orphaned(const Target *target)
{
	ObjectAddress table = {RelationRelationId, target->table, 0};
	HeapTuple row;
	Form_pg_class class;

	if (!ConditionalLockRelationOid(target->table, AccessExclusiveLock))
		return OUTCOME_LOCKED;
	row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(target->table));
	class = row != NULL ? (Form_pg_class) GETSTRUCT(row) : NULL;
	if (class == NULL || !orphans_include(class))
		return OUTCOME_NOT_DUE;
	if (!ConditionalLockDatabaseObject(NamespaceRelationId, class->relnamespace, 0,
									   AccessShareLock))
		return OUTCOME_LOCKED;

	ereport(LOG, errmsg("pg_upkeep: dropping orphan temp table \"%s.%s.%s\"",
						NameStr(target->database_name), NameStr(target->schema_name),
						NameStr(target->table_name)));
	PushActiveSnapshot(GetTransactionSnapshot());
	performDeletion(&table, DROP_CASCADE, DELETION_FLAGS);
	PopActiveSnapshot();
	return OUTCOME_DONE;
}

Outcome
orphans_drop(const Target *target)
{
	Outcome outcome;

	Assert(!IsTransactionState());
	StartTransactionCommand();
	outcome = drop_if_orphaned(target);
	CommitTransactionCommand();
	return outcome;
}
