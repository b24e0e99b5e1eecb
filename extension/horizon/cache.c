/*
 * cache.c
 *	  Remembers the last census of each database, and counts what that saves.
 *
 * The cache is in shared memory if the library is preloaded, and otherwise the
 * session's own.  Losing an entry only costs a scan.  The lock is never held
 * while a catalog is read.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "horizon/cache.h"

#define CACHE_NAME "pg_upkeep horizon"
#define SHARED_ENTRIES 32

typedef struct Entry
{
	Oid database;
	TransactionId row_version; /* tells the database from an earlier one with its OID */
	uint64 census_number;
	pg_atomic_uint64 last_use;
	Census census;

	/* A run is a series of scans by the server that have followed each other closely. */
	int scans_in_run;
	TimestampTz run_ends_at;
} Entry;

typedef struct Cache
{
	LWLock *lock; /* NULL if private */
	uint64 censuses;
	pg_atomic_uint64 clock;
	pg_atomic_uint64 limits_refreshed_at;
	pg_atomic_uint64 events[HORIZON_EVENTS];
	int entry_count;
	Entry entries[FLEXIBLE_ARRAY_MEMBER];
} Cache;

#define CACHE_SIZE(count) (offsetof(Cache, entries) + (count) * sizeof(Entry))

static Cache *cache;

static void
initialize(int entry_count, LWLock *lock)
{
	memset(cache, 0, CACHE_SIZE(entry_count));
	cache->lock = lock;
	cache->entry_count = entry_count;
	pg_atomic_init_u64(&cache->clock, 0);
	pg_atomic_init_u64(&cache->limits_refreshed_at, 0);
	for (HorizonEvent event = 0; event < HORIZON_EVENTS; event++)
		pg_atomic_init_u64(&cache->events[event], 0);
	for (int i = 0; i < entry_count; i++)
		pg_atomic_init_u64(&cache->entries[i].last_use, 0);
}

void
horizon_request_memory(void)
{
	RequestAddinShmemSpace(CACHE_SIZE(SHARED_ENTRIES));
	RequestNamedLWLockTranche(CACHE_NAME, 1);
}

void
horizon_attach_memory(void)
{
	bool found;

	Assert(LWLockHeldByMeInMode(AddinShmemInitLock, LW_EXCLUSIVE));
	cache = ShmemInitStruct(CACHE_NAME, CACHE_SIZE(SHARED_ENTRIES), &found);
	if (!found)
		initialize(SHARED_ENTRIES, &GetNamedLWLockTranche(CACHE_NAME)->lock);
}

static Cache *
get_cache(void)
{
	if (cache == NULL)
	{
		cache = MemoryContextAlloc(TopMemoryContext, CACHE_SIZE(1));
		initialize(1, NULL);
	}
	return cache;
}

static void
lock_cache(LWLockMode mode)
{
	if (get_cache()->lock != NULL)
		LWLockAcquire(cache->lock, mode);
}

static void
unlock_cache(void)
{
	if (cache->lock != NULL)
		LWLockRelease(cache->lock);
}

/* Returns this database's entry, or else the one that has been unused for longest. */
static Entry *
find_entry(void)
{
	Entry *stalest = &cache->entries[0];

	Assert(OidIsValid(MyDatabaseId) && (cache->lock == NULL || LWLockHeldByMe(cache->lock)));
	for (int i = 0; i < cache->entry_count; i++)
	{
		Entry *entry = &cache->entries[i];

		if (entry->database == MyDatabaseId)
			return entry;
		if (pg_atomic_read_u64(&entry->last_use) < pg_atomic_read_u64(&stalest->last_use))
			stalest = entry;
	}
	return stalest;
}

static void
mark_used(Entry *entry)
{
	pg_atomic_write_u64(&entry->last_use, pg_atomic_add_fetch_u64(&cache->clock, 1));
}

static int
scans_in_run(const Entry *entry)
{
	return GetCurrentTimestamp() < entry->run_ends_at ? entry->scans_in_run : 0;
}

void
cache_store(const DatabaseRow *database, const Census *census)
{
	Entry *entry;

	lock_cache(LW_EXCLUSIVE);
	entry = find_entry();
	if (entry->database != MyDatabaseId)
		entry->run_ends_at = 0;
	entry->database = MyDatabaseId;
	entry->row_version = database->row_version;
	entry->census_number = ++cache->censuses;
	entry->census = *census;
	mark_used(entry);
	unlock_cache();
}

/* Fetches the current database's oldest witness.  Returns false if it has none. */
bool
cache_oldest(const DatabaseRow *database, Counter counter, Testimony *result)
{
	Entry *entry;
	const Witnesses *witnesses;
	bool found;

	lock_cache(LW_SHARED);
	entry = find_entry();
	witnesses = &entry->census.witnesses[counter];
	found = entry->database == MyDatabaseId && entry->row_version == database->row_version &&
			witnesses->count > 0;
	if (found)
	{
		*result = (Testimony){
			.witness = witnesses->list[witnesses->count - 1],
			.floor = witnesses->floor,
			.census_number = entry->census_number,
			.census_taken_at = entry->census.taken_at,
			.census_rows = entry->census.rows,
			.trusted = entry->census.trusted,
			.scans_in_run = scans_in_run(entry),
		};
		mark_used(entry);
	}
	unlock_cache();
	return found;
}

/* Records a witness's new position, unless another session has done that already. */
void
cache_correct(Counter counter, const Testimony *outdated, Witness current)
{
	Entry *entry;
	Witnesses *witnesses;

	lock_cache(LW_EXCLUSIVE);
	entry = find_entry();
	witnesses = &entry->census.witnesses[counter];
	if (entry->census_number == outdated->census_number && witnesses->count > 0 &&
		memcmp(&witnesses->list[witnesses->count - 1], &outdated->witness, sizeof(Witness)) == 0)
		census_replace_oldest(witnesses, current);
	unlock_cache();
}

/* Notes a scan by the server.  Another within this time belongs to the same run. */
void
cache_extend_run(int milliseconds)
{
	Entry *entry;

	lock_cache(LW_EXCLUSIVE);
	entry = find_entry();
	if (entry->database == MyDatabaseId)
	{
		entry->scans_in_run = Min(scans_in_run(entry), PG_INT32_MAX - 1) + 1;
		entry->run_ends_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds);
	}
	unlock_cache();
}

/* Returns true to only one caller in each interval, who is then to refresh the wrap limits. */
bool
cache_claim_limits_refresh(int interval_milliseconds)
{
	uint64 last = pg_atomic_read_u64(&get_cache()->limits_refreshed_at);
	TimestampTz now = GetCurrentTimestamp();

	if (now >= (TimestampTz) last &&
		!TimestampDifferenceExceeds((TimestampTz) last, now, interval_milliseconds))
		return false;
	return pg_atomic_compare_exchange_u64(&cache->limits_refreshed_at, &last, now);
}

void
cache_count(HorizonEvent event)
{
	pg_atomic_fetch_add_u64(&get_cache()->events[event], 1);
}

PG_FUNCTION_INFO_V1(upkeep_horizon_counts);

Datum
upkeep_horizon_counts(PG_FUNCTION_ARGS)
{
	Datum values[1 + HORIZON_EVENTS];
	bool nulls[1 + HORIZON_EVENTS] = {0};
	TupleDesc shape;

	if (get_call_result_type(fcinfo, NULL, &shape) != TYPEFUNC_COMPOSITE ||
		shape->natts != lengthof(values))
		elog(ERROR, "function is declared with the wrong result type");

	values[0] = BoolGetDatum(get_cache()->lock != NULL);
	for (HorizonEvent event = 0; event < HORIZON_EVENTS; event++)
		values[1 + event] = Int64GetDatum((int64) pg_atomic_read_u64(&cache->events[event]));
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(shape, values, nulls)));
}
