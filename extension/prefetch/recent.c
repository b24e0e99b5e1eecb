/*
 * recent.c
 *	  The blocks that records between replay and the decoder refer to.
 *
 * Replay will have such a block in memory by the time of the next reference,
 * whether we read it or a full-page image supplies it.  An entry expires when
 * replay passes it: from then on the caches themselves tell whether the block
 * is still there.  The table has a fixed size and keeps only fingerprints, so
 * it is sometimes wrong, at the price of one read.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "prefetch/memory.h"
#include "prefetch/recent.h"

#define BUCKETS (1 << 17)
#define ENTRIES_PER_BUCKET 8

typedef struct Entry
{
	uint32 fingerprint;
	uint32 wal_page; /* wraps around */
} Entry;

typedef Entry Bucket[ENTRIES_PER_BUCKET];

static Bucket *buckets;

void
prefetch_recent_create(void)
{
	buckets = palloc_aligned(BUCKETS * sizeof(Bucket), sizeof(Bucket), MCXT_ALLOC_ZERO);
}

void
prefetch_recent_clear(void)
{
	memset(buckets, 0, BUCKETS * sizeof(Bucket));
}

/* How many pages of WAL replay has to go until the entry expires, or 0 if it has. */
static inline uint32
life_left(const Entry *entry, uint32 replayed_page)
{
	uint32 ahead = entry->wal_page - replayed_page;

	return entry->fingerprint != 0 && ahead <= MAX_CACHE_BUDGET / XLOG_BLCKSZ ? ahead + 1 : 0;
}

bool
prefetch_recent_note(const BufferTag *tag, XLogRecPtr lsn, XLogRecPtr replayed)
{
	uint64 relation = murmurhash64((uint64) tag->dbOid << 32 | tag->relNumber) + tag->spcOid;
	uint64 hash =
		murmurhash64(murmurhash64(relation) ^ ((uint64) tag->forkNum << 32 | tag->blockNum));
	Entry noted = {.fingerprint = (uint32) (hash >> 32) | 1, .wal_page = lsn / XLOG_BLCKSZ};
	uint32 replayed_page = replayed / XLOG_BLCKSZ;
	Entry *bucket = buckets[hash % BUCKETS];
	Entry *oldest = bucket;

	for (Entry *entry = bucket; entry < bucket + ENTRIES_PER_BUCKET; entry++)
	{
		if (entry->fingerprint == noted.fingerprint)
		{
			bool alive = life_left(entry, replayed_page) > 0;

			*entry = noted;
			return alive;
		}
		if (life_left(entry, replayed_page) < life_left(oldest, replayed_page))
			oldest = entry;
	}
	*oldest = noted;
	return false;
}
