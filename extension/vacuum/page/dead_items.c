/*
 * dead_items.c
 *	  The line pointers that the indexes must forget.
 *
 * The store is one piece of memory without pointers, so it may be shared.  It
 * is filled by any number of processes, sealed by one, and then read by any
 * number; the caller separates the three.  None of them takes a lock.
 *
 *	| entries -> | directory | filter |  free  | <- bitmaps |
 *
 * Each page has an entry of eight bytes: the block number, then a payload that
 * holds either a few offsets or the position of a bitmap.  Sealing sorts the
 * entries and builds the directory, which gives the first entry of each bucket
 * of 2^shift blocks.  Buckets grow with the distance between noted pages, so
 * the size depends on their number and not on the table's.
 *
 * Most index entries are alive.  If there is room, sealing also builds a filter with
 * a bit set for each dead item, which answers for most of those at a glance.
 *
 * A process is promised room for a page before it reads it, since pruning
 * cannot be taken back when the room turns out to be missing.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/atomics.h"
#include "port/pg_bitutils.h"

#include "vacuum/page/dead_items.h"

#define PAYLOAD_DEFERRED (1U << 31)
#define PAYLOAD_BITMAP (1U << 30)
#define PAYLOAD_BITS 30
#define PAYLOAD_MASK ((1U << PAYLOAD_BITS) - 1)

#define OFFSET_BITS (MaxHeapTuplesPerPage < 1024 ? 10 : 15)
#define OFFSET_MASK ((1U << OFFSET_BITS) - 1)
#define INLINE_OFFSETS (PAYLOAD_BITS / OFFSET_BITS)

/* The first byte of a bitmap is its length in bytes.  Offset 1 is the bit after it. */
#define BITMAP_BIT(offset) ((offset) + 7)
#define BITMAP_BYTES(last_offset) (BITMAP_BIT(last_offset) / 8 + 1)

/* Space is counted in words. */
#define WORD sizeof(uint64)
#define BITMAP_WORDS(last_offset) ((BITMAP_BYTES(last_offset) + WORD - 1) / WORD)
#define MAX_PAGE_WORDS (1 + BITMAP_WORDS(MaxHeapTuplesPerPage))
#define MAX_WORDS ((uint64) PAYLOAD_MASK)
#define MAX_CLAIM_WORDS 1024

/* What is kept back for the directory, at the least. */
#define DIRECTORY_WORDS(words) ((words) / 128 + 2)
#define MAX_BUCKETS_PER_ENTRY 4

/* A filter that is fuller, or too large for the processor's cache, costs more than it saves. */
#define MIN_FILTER_BITS_PER_ITEM 8
#define MAX_FILTER_BITS_PER_ITEM 128
#define MAX_FILTER_WORDS (1024 * 1024 / WORD)

struct DeadItems
{
	uint32 capacity;
	pg_atomic_uint32 unclaimed;
	pg_atomic_uint64 used; /* entries in the low half, bitmap words in the high half */

	/* Valid once sealed. */
	uint32 count;
	int shift;
	uint32 filter_start;
	uint32 filter_words; /* a power of two, or 0 for no filter */

	uint64 words[FLEXIBLE_ARRAY_MEMBER];
};

#define ST_SORT sort_entries
#define ST_ELEMENT_TYPE uint64
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static inline BlockNumber
entry_block(uint64 entry)
{
	return (BlockNumber) (entry >> 32);
}

/* The size that holds this many pages, whatever is on them, unless the limit is lower. */
Size
dead_items_size(uint64 pages, Size limit)
{
	uint64 words = (pages + 1) * MAX_PAGE_WORDS;

	words = Min(words + 2 * DIRECTORY_WORDS(words), MAX_WORDS);
	return (Size) Min(offsetof(DeadItems, words) + words * WORD, limit);
}

void
dead_items_init(DeadItems *store, Size size)
{
	store->capacity = (size - offsetof(DeadItems, words)) / WORD;
	pg_atomic_init_u32(&store->unclaimed, 0);
	pg_atomic_init_u64(&store->used, 0);
	dead_items_reset(store);
}

void
dead_items_reset(DeadItems *store)
{
	pg_atomic_write_u32(&store->unclaimed, store->capacity - DIRECTORY_WORDS(store->capacity));
	pg_atomic_write_u64(&store->used, 0);
	store->count = 0;
}

/*
 * Makes sure that one more page can be added.  The caller lowers promised_pages
 * when it is done with the page, whether or not it added it.
 */
bool
dead_items_promise(DeadItems *store, DeadItemsWriter *writer)
{
	if (writer->credit < (writer->promised_pages + 1) * MAX_PAGE_WORDS)
	{
		uint32 unclaimed = pg_atomic_read_u32(&store->unclaimed);
		uint32 claim;

		do
		{
			if (unclaimed < MAX_PAGE_WORDS)
				return false;
			claim = Max(Min(unclaimed / 16, MAX_CLAIM_WORDS), MAX_PAGE_WORDS);
		} while (!pg_atomic_compare_exchange_u32(&store->unclaimed, &unclaimed, unclaimed - claim));
		writer->credit += claim;
	}
	writer->promised_pages++;
	return true;
}

void
dead_items_return_credit(DeadItems *store, DeadItemsWriter *writer)
{
	Assert(writer->promised_pages == 0);
	pg_atomic_fetch_add_u32(&store->unclaimed, (int32) writer->credit);
	writer->credit = 0;
}

static void
write_bitmap(uint8 *bitmap, uint32 words, const Offsets *offsets)
{
	memset(bitmap, 0, words * WORD);
	bitmap[0] = BITMAP_BYTES(offsets->items[offsets->count - 1]);
	for (int i = 0; i < offsets->count; i++)
	{
		int bit = BITMAP_BIT(offsets->items[i]);

		bitmap[bit / 8] |= 1 << (bit % 8);
	}
}

void
dead_items_add(DeadItems *store, DeadItemsWriter *writer, const NotedPage *page)
{
	const Offsets *offsets = &page->offsets;
	bool is_inline = offsets->count <= INLINE_OFFSETS;
	uint32 bitmap_words = is_inline ? 0 : BITMAP_WORDS(offsets->items[offsets->count - 1]);
	uint32 payload = page->deferred ? PAYLOAD_DEFERRED : 0;
	uint64 used;

	Assert(store->count == 0 && offsets->count > 0);
	if (writer->credit < 1 + bitmap_words)
		elog(ERROR, "no room was promised for the dead items of block %u", page->block);
	writer->credit -= 1 + bitmap_words;
	used = pg_atomic_fetch_add_u64(&store->used, (int64) bitmap_words << 32 | 1);

	if (is_inline)
	{
		for (int i = 0; i < offsets->count; i++)
			payload |= (uint32) offsets->items[i] << (i * OFFSET_BITS);
	}
	else
	{
		uint32 position = store->capacity - (uint32) (used >> 32) - bitmap_words;

		write_bitmap((uint8 *) &store->words[position], bitmap_words, offsets);
		payload |= PAYLOAD_BITMAP | position;
	}
	store->words[(uint32) used] = (uint64) page->block << 32 | payload;
}

/* Meaningful once every writer has returned its credit. */
bool
dead_items_is_full(DeadItems *store)
{
	return pg_atomic_read_u32(&store->unclaimed) < MAX_PAGE_WORDS;
}

uint32
dead_items_pages(DeadItems *store)
{
	return (uint32) pg_atomic_read_u64(&store->used);
}

Size
dead_items_bytes(DeadItems *store)
{
	uint64 used = pg_atomic_read_u64(&store->used);

	return (Size) ((uint32) used + (used >> 32)) * WORD;
}

/* Stops early at a number that is too high for a filter. */
static uint64
count_items(const DeadItems *store)
{
	uint64 items = 0;
	NotedPage page;

	for (uint32 position = 0; position < store->count && items <= MAX_FILTER_WORDS * 64; position++)
	{
		dead_items_get(store, position, &page);
		items += page.offsets.count;
	}
	return items;
}

/* The filter may take the words from start to end. */
static void
build_filter(DeadItems *store, uint32 start, uint32 end)
{
	uint64 items = count_items(store);
	uint64 room = Min(Min(end - start, MAX_FILTER_WORDS), items * MAX_FILTER_BITS_PER_ITEM / 64);
	uint32 words = room > 0 ? pg_prevpower2_32((uint32) room) : 0;
	uint64 *filter = &store->words[start];
	NotedPage page;

	Assert(start <= end);
	store->filter_start = start;
	store->filter_words = (uint64) words * 64 >= items * MIN_FILTER_BITS_PER_ITEM ? words : 0;
	if (store->filter_words == 0)
		return;

	memset(filter, 0, words * WORD);
	for (uint32 position = 0; position < store->count; position++)
	{
		CHECK_FOR_INTERRUPTS();
		dead_items_get(store, position, &page);
		for (int i = 0; i < page.offsets.count; i++)
		{
			uint32 bit = dead_items_filter_bit(page.block, page.offsets.items[i], words * 64 - 1);

			filter[bit / 64] |= UINT64CONST(1) << (bit % 64);
		}
	}
}

/* The store must not be empty. */
void
dead_items_seal(DeadItems *store)
{
	uint64 free_words = store->capacity - dead_items_bytes(store) / WORD;
	uint32 count = dead_items_pages(store);
	uint64 most_buckets = Min(free_words * 2 - 1, (uint64) count * MAX_BUCKETS_PER_ENTRY);
	uint32 *directory = (uint32 *) &store->words[count];
	BlockNumber first;
	BlockNumber span;
	uint64 bucket = 0;

	Assert(count > 0 && store->count == 0);
	sort_entries(store->words, count);
	first = entry_block(store->words[0]);
	span = entry_block(store->words[count - 1]) - first;

	store->count = count;
	store->shift = 0;
	while (span >> store->shift >= most_buckets)
		store->shift++;

	for (uint32 position = 0; position < count; position++)
	{
		uint32 own_bucket = (entry_block(store->words[position]) - first) >> store->shift;

		CHECK_FOR_INTERRUPTS();
		while (bucket <= own_bucket)
			directory[bucket++] = position;
	}
	directory[bucket] = count;
	build_filter(store, count + (uint32) (bucket / 2 + 1), count + (uint32) free_words);
}

BlockNumber
dead_items_block(const DeadItems *store, uint32 position)
{
	Assert(position < store->count);
	return entry_block(store->words[position]);
}

void
dead_items_get(const DeadItems *store, uint32 position, NotedPage *page)
{
	uint32 payload = (uint32) store->words[position];
	uint32 content = payload & PAYLOAD_MASK;
	Offsets *offsets = &page->offsets;

	page->block = dead_items_block(store, position);
	page->deferred = (payload & PAYLOAD_DEFERRED) != 0;
	offsets->count = 0;

	if (payload & PAYLOAD_BITMAP)
	{
		const uint8 *bitmap = (const uint8 *) &store->words[content];

		for (int byte = 1; byte < bitmap[0]; byte++)
			for (uint32 bits = bitmap[byte]; bits != 0; bits &= bits - 1)
				offsets->items[offsets->count++] =
					byte * 8 + pg_rightmost_one_pos32(bits) - BITMAP_BIT(0);
	}
	else
	{
		for (; content != 0; content >>= OFFSET_BITS)
			offsets->items[offsets->count++] = content & OFFSET_MASK;
	}
}

/* Only while no other process reads the store. */
void
dead_items_mark_pruned(DeadItems *store, uint32 position)
{
	store->words[position] &= ~(uint64) PAYLOAD_DEFERRED;
}

void
dead_items_begin_lookup(const DeadItems *store, DeadItemsLookup *lookup)
{
	static const uint64 passes_all = PG_UINT64_MAX;

	Assert(store->count > 0);
	lookup->filter = store->filter_words > 0 ? &store->words[store->filter_start] : &passes_all;
	lookup->filter_mask = Max(store->filter_words, 1) * 64 - 1;
	lookup->entries = store->words;
	lookup->directory = (const uint32 *) &store->words[store->count];
	lookup->first_block = dead_items_block(store, 0);
	lookup->last_block = dead_items_block(store, store->count - 1);
	lookup->shift = store->shift;
	lookup->block = InvalidBlockNumber;
	lookup->payload = 0;
}

/* Returns 0, a payload without offsets, if the page was not noted. */
static inline uint32
find_payload(const DeadItemsLookup *lookup, BlockNumber block)
{
	uint32 bucket;
	uint32 low;
	uint32 high;

	if (block < lookup->first_block || block > lookup->last_block)
		return 0;

	/* The last bucket is never empty, so low always names an entry. */
	bucket = (block - lookup->first_block) >> lookup->shift;
	low = lookup->directory[bucket];
	high = lookup->directory[bucket + 1];
	while (high - low > 1)
	{
		uint32 middle = low + (high - low) / 2;

		if (entry_block(lookup->entries[middle]) <= block)
			low = middle;
		else
			high = middle;
	}
	return entry_block(lookup->entries[low]) == block ? (uint32) lookup->entries[low] : 0;
}

bool
dead_items_search(ItemPointer tid, DeadItemsLookup *lookup)
{
	BlockNumber block = ItemPointerGetBlockNumberNoCheck(tid);
	uint32 offset = ItemPointerGetOffsetNumberNoCheck(tid);
	bool found = false;

	if (block != lookup->block)
	{
		lookup->block = block;
		lookup->payload = find_payload(lookup, block);
	}
	if (offset == InvalidOffsetNumber)
		return false;

	if (lookup->payload & PAYLOAD_BITMAP)
	{
		const uint8 *bitmap = (const uint8 *) &lookup->entries[lookup->payload & PAYLOAD_MASK];
		uint32 bit = BITMAP_BIT(offset);

		return bit / 8 < bitmap[0] && (bitmap[bit / 8] >> (bit % 8) & 1);
	}

	for (int i = 0; i < INLINE_OFFSETS; i++)
		found |= (lookup->payload >> (i * OFFSET_BITS) & OFFSET_MASK) == offset;
	return found;
}
