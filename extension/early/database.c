/*
 * database.c
 *	  Whether a worker may enter a database, and stay there.
 *
 * A command that needs a database to itself takes the lock that keeps new sessions
 * out, and then waits 5 s for the others to leave.  A worker leaves whoever has
 * that lock, since an unfinished pass loses nothing.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "storage/lock.h"
#include "utils/fmgroids.h"

#include "compat/locks.h"
#include "early/database.h"

bool
database_is_wanted(Oid database)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);

	/* A try at the lock alone would mistake a full lock table for such a command. */
	if (LockWaiterCount(&tag) == 0)
		return false;
	if (!compat_try_lock(&tag, RowExclusiveLock, true))
		return true;
	LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

/* The index is not used, because we might have to wait for its lock. */
static Oid
find_owner(Oid database)
{
	Relation catalog = table_open(DatabaseRelationId, NoLock);
	Oid owner = InvalidOid;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_database_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(database));
	scan = systable_beginscan(catalog, InvalidOid, false, NULL, 1, &key);
	row = systable_getnext(scan);
	if (row != NULL)
	{
		Form_pg_database fields = (Form_pg_database) GETSTRUCT(row);

		if (fields->datallowconn && !database_is_invalid_form(fields))
			owner = fields->datdba;
	}
	systable_endscan(scan);
	table_close(catalog, NoLock);
	return owner;
}

Oid
database_admits(Oid database)
{
	MemoryContext memory = CurrentMemoryContext;
	Oid owner = InvalidOid;

	StartTransactionCommand();
	if (!database_is_wanted(database) && compat_try_to_lock_shared_catalog(DatabaseRelationId))
		owner = find_owner(database);
	CommitTransactionCommand();
	MemoryContextSwitchTo(memory);
	return owner;
}
