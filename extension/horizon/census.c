/*
 * census.c
 *	  The oldest tables of the current database, read from the catalog.
 *
 * Nothing here uses the catalog caches, which may lag behind an update in place.
 * Such an update can also happen while we look, so each field is read once.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/multixact.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "common/hashfn.h"
#include "common/int.h"
#include "executor/tuptable.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "horizon/census.h"

/* Keeps the oldest of the tables that it is offered. */
typedef struct Sieve
{
	bool overflowed;
	Witness oldest_left_out;
	int count;
	Witness kept[2 * MAX_WITNESSES];
} Sieve;

/*
 * Tables of equal age are ordered by a hash, so that the witnesses among them are a
 * random sample.  In whatever order the tables are then vacuumed, some witness is
 * likely to be among the last.
 */
static int
compare_age(const void *first, const void *second)
{
	const Witness *a = first;
	const Witness *b = second;

	if (a->position != b->position)
		return is_before(a->position, b->position) ? -1 : 1;
	return pg_cmp_u32(murmurhash32(a->table), murmurhash32(b->table));
}

static void
sieve_trim(Sieve *sieve)
{
	qsort(sieve->kept, sieve->count, sizeof(Witness), compare_age);
	if (sieve->count <= MAX_WITNESSES)
		return;
	sieve->overflowed = true;
	sieve->oldest_left_out = sieve->kept[MAX_WITNESSES];
	sieve->count = MAX_WITNESSES;
}

static void
sieve_offer(Sieve *sieve, const Witness *witness)
{
	if (sieve->overflowed && compare_age(witness, &sieve->oldest_left_out) >= 0)
		return;
	sieve->kept[sieve->count++] = *witness;
	if (sieve->count == lengthof(sieve->kept))
		sieve_trim(sieve);
}

static void
sieve_finish(Sieve *sieve, uint32 oldest_running, Witnesses *result)
{
	sieve_trim(sieve);

	/* A table that the scan could not see yet starts no earlier than oldest_running. */
	result->floor = oldest_running;
	if (sieve->overflowed && is_before(sieve->oldest_left_out.position, oldest_running))
		result->floor = sieve->oldest_left_out.position;

	result->count = sieve->count;
	for (int i = 0; i < sieve->count; i++)
		result->list[sieve->count - 1 - i] = sieve->kept[i];
}

/* The position is 0 for a kind of relation that does not count towards the horizon. */
static Witness
witness_from_row(HeapTuple row, Counter counter)
{
	const volatile FormData_pg_class *class = (Form_pg_class) GETSTRUCT(row);
	Witness witness = {.table = class->oid};

	if (class->relkind == RELKIND_RELATION || class->relkind == RELKIND_MATVIEW ||
		class->relkind == RELKIND_TOASTVALUE)
		witness.position = counter == COUNTER_XID ? class->relfrozenxid : class->relminmxid;
	return witness;
}

/*
 * Reads the limits of each counter: the horizon may advance to oldest_running at most,
 * and a position after next is corrupt.  We first drop the catalog snapshot, which
 * would hold oldest_running back, and so later reads of the catalog get a newer one.
 */
void
census_read_bounds(uint32 *oldest_running, uint32 *next)
{
	Assert(IsTransactionState());
	InvalidateCatalogSnapshot();
	oldest_running[COUNTER_XID] = GetOldestNonRemovableTransactionId(NULL);
	oldest_running[COUNTER_MULTIXACT] = GetOldestMultiXactId();
	next[COUNTER_XID] = ReadNextTransactionId();
	next[COUNTER_MULTIXACT] = ReadNextMultiXactId();
}

void
census_take(Census *census)
{
	Sieve *sieves = palloc0(COUNTERS * sizeof(Sieve));
	uint32 oldest_running[COUNTERS];
	uint32 next[COUNTERS];
	Relation classes;
	SysScanDesc scan;
	HeapTuple row;

	census->taken_at = GetCurrentTimestamp();
	census->rows = 0;
	census->trusted = true;
	census_read_bounds(oldest_running, next);

	classes = table_open(RelationRelationId, AccessShareLock);
	scan = systable_beginscan(classes, InvalidOid, false, NULL, 0, NULL);
	while ((row = systable_getnext(scan)) != NULL)
	{
		census->rows++;
		for (Counter counter = 0; counter < COUNTERS; counter++)
		{
			Witness witness = witness_from_row(row, counter);

			if (witness.position == 0)
				continue;
			if (is_before(next[counter], witness.position))
				census->trusted = false;
			else
				sieve_offer(&sieves[counter], &witness);
		}
	}
	systable_endscan(scan);
	table_close(classes, AccessShareLock);

	for (Counter counter = 0; counter < COUNTERS; counter++)
		sieve_finish(&sieves[counter], oldest_running[counter], &census->witnesses[counter]);
	pfree(sieves);
}

/* Returns a copy of the row, or NULL.  In both catalogs the OID is the first column. */
static HeapTuple
read_row(Oid catalog_id, Oid index_id, Oid object)
{
	Relation catalog = table_open(catalog_id, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(object));
	scan = systable_beginscan(catalog, index_id, true, NULL, 1, &key);
	row = systable_getnext(scan);
	if (row != NULL)
	{
		Buffer buffer = ((BufferHeapTupleTableSlot *) scan->slot)->buffer;

		/* An update in place holds the exclusive lock, so no field is copied half written. */
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		row = heap_copytuple(row);
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return row;
}

/* The position is 0 if the table is gone. */
Witness
census_read_table(Oid table, Counter counter)
{
	Witness witness = {.table = table};
	HeapTuple row;

	/* To a snapshot from before the census, a new table would look dropped. */
	InvalidateCatalogSnapshot();
	row = read_row(RelationRelationId, ClassOidIndexId, table);
	if (row != NULL)
	{
		witness = witness_from_row(row, counter);
		heap_freetuple(row);
	}
	return witness;
}

/* Returns false if the database is gone, or half dropped. */
bool
census_read_database(Oid database, DatabaseRow *result)
{
	HeapTuple row = read_row(DatabaseRelationId, DatabaseOidIndexId, database);
	Form_pg_database fields;
	bool valid;

	if (row == NULL)
		return false;

	fields = (Form_pg_database) GETSTRUCT(row);
	result->horizon[COUNTER_XID] = fields->datfrozenxid;
	result->horizon[COUNTER_MULTIXACT] = fields->datminmxid;
	result->row_version = HeapTupleHeaderGetRawXmin(row->t_data);
	valid = !database_is_invalid_form(fields);
	heap_freetuple(row);
	return valid;
}

/*
 * The oldest witness has a new position.  This sorts it in again, or drops it if it is
 * past the floor or gone.
 */
void
census_replace_oldest(Witnesses *witnesses, Witness current)
{
	int place = --witnesses->count;

	Assert(place >= 0);
	if (current.position == 0 || is_before(witnesses->floor, current.position))
		return;

	while (place > 0 && is_before(witnesses->list[place - 1].position, current.position))
	{
		witnesses->list[place] = witnesses->list[place - 1];
		place--;
	}
	witnesses->list[place] = current;
	witnesses->count++;
}
