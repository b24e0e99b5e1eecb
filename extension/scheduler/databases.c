/*
 * databases.c
 *	  Which databases the launcher should have inspected.
 *
 * A database is settled if its last inspection found no table due.  An inspection
 * takes a process, so a round leaves out a settled database in which no row has
 * changed and no large table has aged much.  The launcher sees that in the server's
 * statistics, without connecting.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/multixact.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/hsearch.h"

#include "scheduler/databases.h"
#include "scheduler/queue.h"
#include "scheduler/unmatched.h"

/*
 * A database has aged much after this many.  Each is a tenth of the lowest
 * freeze_max_age that can be set, and we start at eight tenths, so we still come
 * before autovacuum.
 */
#define NOTABLE_XIDS 10000
#define NOTABLE_MULTIXACTS 1000

typedef struct Activity
{
	int64 changed_rows;
	TimestampTz reset_at;
	uint64 next_xid;
	MultiXactId next_multixact;
} Activity;

typedef struct Database
{
	Oid oid;
	bool listed;	   /* the current scan of pg_database has found it */
	bool pending;	   /* the current round has yet to inspect it */
	bool ageless;	   /* it had no large table, so its age does not matter */
	bool settled;	   /* its last inspection found no table due */
	Activity activity; /* as of the start of that inspection's round */
} Database;

static HTAB *databases;

static Activity
read_activity(Oid database)
{
	const PgStat_StatDBEntry *counters = pgstat_fetch_stat_dbentry(database);
	Activity activity = {.next_xid = U64FromFullTransactionId(ReadNextFullTransactionId()),
						 .next_multixact = ReadNextMultiXactId()};

	if (counters != NULL)
	{
		activity.changed_rows =
			counters->tuples_inserted + counters->tuples_updated + counters->tuples_deleted;
		activity.reset_at = counters->stat_reset_timestamp;
	}
	return activity;
}

static bool
has_changed(const Activity *before, const Activity *now)
{
	return !pgstat_track_counts || now->changed_rows != before->changed_rows ||
		   now->reset_at != before->reset_at;
}

static bool
has_aged(const Activity *before, const Activity *now)
{
	return now->next_xid - before->next_xid >= NOTABLE_XIDS ||
		   now->next_multixact - before->next_multixact >= NOTABLE_MULTIXACTS;
}

static void
consider(Oid oid)
{
	Activity activity = read_activity(oid);
	bool known;
	Database *database = hash_search(databases, &oid, HASH_ENTER, &known);

	if (known && database->settled && !has_changed(&database->activity, &activity) &&
		(database->ageless || !has_aged(&database->activity, &activity)))
		database->listed = true;
	else
		*database =
			(Database){oid, .listed = true, .pending = true, .settled = true, .activity = activity};
}

static void
forget_unlisted(void)
{
	HASH_SEQ_STATUS position;
	Database *database;

	hash_seq_init(&position, databases);
	while ((database = hash_seq_search(&position)) != NULL)
	{
		if (database->listed)
			database->listed = false;
		else
		{
			queue_forget(database->oid);
			unmatched_forget(database->oid);
			hash_search(databases, &database->oid, HASH_REMOVE, NULL);
		}
	}
}

/* Returns false if the catalog is locked.  We must not wait, as no job would give way meanwhile. */
static bool
list_databases(void)
{
	Relation catalog;
	TableScanDesc scan;
	HeapTuple row;

	if (!ConditionalLockRelationOid(DatabaseRelationId, AccessShareLock))
		return false;

	catalog = table_open(DatabaseRelationId, NoLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while ((row = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database fields = (Form_pg_database) GETSTRUCT(row);

		if (fields->datallowconn && !database_is_invalid_form(fields))
			consider(fields->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	return true;
}

/* Returns false if the databases could not be listed. */
bool
databases_begin_round(void)
{
	MemoryContext memory = CurrentMemoryContext;
	bool listed;

	Assert(state_runs_in(PROCESS_LAUNCHER) && !IsTransactionState());
	if (databases == NULL)
		databases = hash_create("pg_upkeep databases", 64,
								&(HASHCTL){.keysize = sizeof(Oid), .entrysize = sizeof(Database)},
								HASH_ELEM | HASH_BLOBS);

	StartTransactionCommand();
	listed = list_databases();
	if (listed)
		forget_unlisted();
	CommitTransactionCommand();
	MemoryContextSwitchTo(memory);
	return listed;
}

/* Returns a database that this round has yet to inspect, or InvalidOid. */
Oid
databases_next(void)
{
	HASH_SEQ_STATUS position;
	Database *database;

	if (databases == NULL)
		return InvalidOid;

	hash_seq_init(&position, databases);
	while ((database = hash_seq_search(&position)) != NULL)
	{
		if (database->pending)
		{
			hash_seq_term(&position);
			return database->oid;
		}
	}
	return InvalidOid;
}

void
databases_take(Oid oid)
{
	Database *database = hash_search(databases, &oid, HASH_FIND, NULL);

	Assert(database != NULL && database->pending);
	database->pending = false;
}

/*
 * The database has no large table.  It cannot get one without a change to some row, so
 * until then its age is no reason to inspect it.
 */
void
databases_disregard_age(Oid oid)
{
	Database *database = hash_search(databases, &oid, HASH_FIND, NULL);

	if (database != NULL)
		database->ageless = true;
}

/* Has the database inspected in the next round, whether or not it changes. */
void
databases_recheck(Oid oid)
{
	Database *database = hash_search(databases, &oid, HASH_FIND, NULL);

	if (database != NULL)
		database->settled = false;
	else
		queue_forget(oid);
}

void
databases_recheck_all(void)
{
	HASH_SEQ_STATUS position;
	Database *database;

	if (databases == NULL)
		return;

	hash_seq_init(&position, databases);
	while ((database = hash_seq_search(&position)) != NULL)
		database->settled = false;
}
