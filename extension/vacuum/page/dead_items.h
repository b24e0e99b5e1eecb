/*
 * dead_items.h
 *	  The line pointers that the indexes must forget.
 */
#ifndef UPKEEP_DEAD_ITEMS_H
#define UPKEEP_DEAD_ITEMS_H

#include "access/htup_details.h"
#include "storage/itemptr.h"

/* Offsets of one page. */
typedef struct Offsets
{
	int count;
	OffsetNumber items[MaxHeapTuplesPerPage];
} Offsets;

typedef struct NotedPage
{
	BlockNumber block;
	bool deferred;	 /* not yet pruned, frozen or counted */
	Offsets offsets; /* ascending */
} NotedPage;

typedef struct DeadItems DeadItems;

/* The space that one process has claimed while it adds pages.  Starts zeroed. */
typedef struct DeadItemsWriter
{
	Size credit;
	int promised_pages;
} DeadItemsWriter;

/* One process's view of a sealed store. */
typedef struct DeadItemsLookup
{
	const uint64 *entries;
	const uint32 *directory;
	BlockNumber first_block;
	BlockNumber last_block;
	int shift;

	const uint64 *filter;
	uint32 filter_mask; /* one less than its bits */

	/* Neighbours in an index often point to the same page. */
	BlockNumber block;
	uint32 payload;
} DeadItemsLookup;

extern Size dead_items_size(uint64 pages, Size limit);
extern void dead_items_init(DeadItems *store, Size size);
extern void dead_items_reset(DeadItems *store);

extern bool dead_items_promise(DeadItems *store, DeadItemsWriter *writer);
extern void dead_items_add(DeadItems *store, DeadItemsWriter *writer, const NotedPage *page);
extern void dead_items_return_credit(DeadItems *store, DeadItemsWriter *writer);

extern bool dead_items_is_full(DeadItems *store);
extern uint32 dead_items_pages(DeadItems *store);
extern Size dead_items_bytes(DeadItems *store);

extern void dead_items_seal(DeadItems *store);
extern BlockNumber dead_items_block(const DeadItems *store, uint32 position);
extern void dead_items_get(const DeadItems *store, uint32 position, NotedPage *page);
extern void dead_items_mark_pruned(DeadItems *store, uint32 position);

extern void dead_items_begin_lookup(const DeadItems *store, DeadItemsLookup *lookup);
extern bool dead_items_search(ItemPointer tid, DeadItemsLookup *lookup);

/* The items of one page get neighbouring bits, since they are often neighbours in an index too. */
static inline uint32
dead_items_filter_bit(BlockNumber block, uint32 offset, uint32 mask)
{
	return ((uint32) (block * UINT64CONST(0x9E3779B97F4A7C15) >> 32) + offset) & mask;
}

/* A damaged index may pass any TID at all. */
static inline bool
dead_items_contain(ItemPointer tid, DeadItemsLookup *lookup)
{
	uint32 bit = dead_items_filter_bit(ItemPointerGetBlockNumberNoCheck(tid),
									   ItemPointerGetOffsetNumberNoCheck(tid), lookup->filter_mask);

	return (lookup->filter[bit / 64] >> (bit % 64) & 1) && dead_items_search(tid, lookup);
}

#endif
