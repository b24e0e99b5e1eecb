/*
 * databases.c
 *	  Which databases the launcher should have inspected.
 *
 * A database is settled if its last inspection found no table due.  An inspection
 * takes a process, so a round leaves out a settled database in which no row has
 * changed and no table can have grown old.  The launcher sees that in the server's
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
#include "postmaster/autovacuum.h"
#include "utils/hsearch.h"

#include "compat/locks.h"
#include "scheduler/databases.h"
#include "scheduler/queue.h"
#include "scheduler/settings.h"
#include "scheduler/unmatched.h"

/*
 * However small its leeway, a database is not inspected for its age before this many.
 * Each is a tenth of the lowest freeze_max_age that can be set, and we start at eight
 * tenths, so we still come before autovacuum.
 */
#define NOTABLE_XIDS 10000
#define NOTABLE_MULTIXACTS 1000

/* In a surge, this many rows die, and more than twice as many as between the last two rounds. */
#define SURGE_ROWS 1000

typedef struct Activity
{
	int64 changed_rows;
	int64 killed_rows;
	TimestampTz reset_at;
	uint64 next_xid;
	MultiXactId next_multixact;
} Activity;

typedef struct Database
{
	Oid oid;
	bool listed;	   /* the current scan of pg_database has found it */
	bool pending;	   /* the current round has yet to inspect it */
	bool settled;	   /* its last inspection found no table due */
	Activity activity; /* as of the start of that inspection's round */
	Leeway leeway;	   /* as that inspection found it */
	int64 usual_killed_rows;

	/* Since the counters were last reset, an inspection has found nothing that they overlook. */
	bool has_trusty_counters;
	TransactionId counted_since; /* the next XID when we learnt of that reset */
	bool is_outdated;			 /* the settings were reloaded after its last inspection began */
} Database;

static HTAB *databases;

/* The database through which the shared catalogs are cleaned and analyzed. */
static Oid home;

static void
add_counters(Activity *activity, const PgStat_StatDBEntry *counters)
{
	if (counters == NULL)
		return;
	activity->killed_rows += counters->tuples_updated + counters->tuples_deleted;
	activity->changed_rows +=
		counters->tuples_inserted + counters->tuples_updated + counters->tuples_deleted;
	activity->reset_at = Max(activity->reset_at, counters->stat_reset_timestamp);
}

static Activity
read_counters(Oid database)
{
	Activity activity = {0};

	add_counters(&activity, pgstat_fetch_stat_dbentry(database));
	if (database == home)
		add_counters(&activity, pgstat_fetch_stat_dbentry(InvalidOid));
	return activity;
}

static Activity
read_activity(Oid database)
{
	Activity activity = read_counters(database);

	activity.next_xid = U64FromFullTransactionId(ReadNextFullTransactionId());
	activity.next_multixact = ReadNextMultiXactId();
	return activity;
}

static bool
has_changed(const Activity *before, const Activity *now)
{
	return !pgstat_track_counts || now->changed_rows != before->changed_rows ||
		   now->reset_at != before->reset_at;
}

/* The greatest age of multixacts shrinks while their members are short of space. */
static bool
has_aged(const Database *database, const Activity *now)
{
	double xids = (double) (now->next_xid - database->activity.next_xid);
	double multixacts = now->next_multixact - database->activity.next_multixact;

	if (xids >= Max(database->leeway.xids, NOTABLE_XIDS))
		return true;
	return multixacts >= NOTABLE_MULTIXACTS &&
		   (multixacts >= database->leeway.multixacts ||
			MultiXactMemberFreezeThreshold() < autovacuum_multixact_freeze_max_age);
}

static void
consider(Oid oid)
{
	Activity activity = read_activity(oid);
	bool known;
	Database *database = hash_search(databases, &oid, HASH_ENTER, &known);

	if (!known)
		*database = (Database){oid, .activity = activity};
	database->listed = true;
	database->usual_killed_rows = activity.killed_rows - database->activity.killed_rows;
	if (database->settled && !has_changed(&database->activity, &activity) &&
		!has_aged(database, &activity))
		return;

	if (!known || activity.reset_at != database->activity.reset_at)
	{
		database->has_trusty_counters = false;
		database->counted_since = (TransactionId) activity.next_xid;
	}
	database->pending = true;
	database->leeway = (Leeway){0, 0}; /* until an inspection is complete */
	database->settled = true;
	database->activity = activity;
}

/* A database that refuses connections, as template0 does, is not entered without a cause. */
static bool
is_ours(Form_pg_database fields)
{
	if (database_is_invalid_form(fields))
		return false;
	if (fields->datallowconn || !scheduler_takes_all())
		return fields->datallowconn;
	return read_counters(fields->oid).changed_rows > 0 ||
		   policy_is_old_age((int32) (ReadNextTransactionId() - fields->datfrozenxid),
							 autovacuum_freeze_max_age) ||
		   policy_is_old_age((int32) (ReadNextMultiXactId() - fields->datminmxid),
							 MultiXactMemberFreezeThreshold());
}

/* The best home is one whose catalogs the patterns leave to us, and that is no template. */
static int
fitness_as_home(Form_pg_database fields)
{
	const char *name = NameStr(fields->datname);
	bool is_taken = !patterns_match(scheduler_exclude, name, "pg_catalog", "pg_database") &&
					(patterns_parse(scheduler_include) == NIL ||
					 patterns_match(scheduler_include, name, "pg_catalog", "pg_database"));

	return 2 * is_taken + (fields->datallowconn && !fields->datistemplate);
}

static void
choose_home(const List *rows)
{
	Oid previous = home;
	int best = -1;

	home = InvalidOid;
	if (!scheduler_takes_all())
		return;
	foreach_ptr(FormData_pg_database, fields, rows)
	{
		int fitness = fitness_as_home(fields);

		if (fitness > best || (fitness == best && fields->oid < home))
		{
			best = fitness;
			home = fields->oid;
		}
	}
	if (home != previous)
		databases_recheck(home);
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
	List *rows = NIL;

	if (!compat_try_to_lock_shared_catalog(DatabaseRelationId))
		return false;

	catalog = table_open(DatabaseRelationId, NoLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while ((row = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		if (is_ours((Form_pg_database) GETSTRUCT(row)))
			rows = lappend(rows, GETSTRUCT(heap_copytuple(row)));
	}
	table_endscan(scan);
	table_close(catalog, NoLock);

	choose_home(rows);
	foreach_ptr(FormData_pg_database, fields, rows)
	{
		consider(fields->oid);
	}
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
	database->is_outdated = false;
}

Scope
databases_scope(Oid oid)
{
	const Database *database = hash_search(databases, &oid, HASH_FIND, NULL);

	if (!scheduler_takes_all() || !pgstat_track_counts)
		return (Scope){.consults_maps = true, .counts_shared = oid == home};
	return (Scope){.consults_maps = !database->has_trusty_counters,
				   .counted_since = database->counted_since,
				   .counts_shared = oid == home};
}

/* Takes in the result of an inspection that left no table out. */
void
databases_note_inspection(const Job *job)
{
	Database *database = hash_search(databases, &job->target.database, HASH_FIND, NULL);

	if (database == NULL)
		return;
	database->leeway = job->leeway;
	if (job->scope.consults_maps && !database->is_outdated)
		database->has_trusty_counters = !job->doubts_counters;
}

/* A database that had no leeway to speak of would call for a round at every glance. */
static bool
has_outrun_leeway(const Database *database)
{
	uint64 next_xid = U64FromFullTransactionId(ReadNextFullTransactionId());

	return database->leeway.xids > NOTABLE_XIDS &&
		   (double) (next_xid - database->activity.next_xid) >= database->leeway.xids;
}

/* Whether rows have begun to die fast somewhere, or a table has just grown old. */
bool
databases_have_surge(void)
{
	HASH_SEQ_STATUS position;
	const Database *database;

	if (databases == NULL)
		return false;

	hash_seq_init(&position, databases);
	while ((database = hash_seq_search(&position)) != NULL)
	{
		int64 killed = read_counters(database->oid).killed_rows - database->activity.killed_rows;

		if ((killed >= SURGE_ROWS && killed > 2 * database->usual_killed_rows) ||
			has_outrun_leeway(database))
		{
			hash_seq_term(&position);
			return true;
		}
	}
	return false;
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
	{
		/* Other settings may take in tables whose maps have never been consulted. */
		database->settled = false;
		database->has_trusty_counters = false;
		database->is_outdated = true;
	}
}
