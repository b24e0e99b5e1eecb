/*
 * visibility.c
 *	  Keeps a page's all-visible flag and its bits in the visibility map.
 *
 * A page's bits change only under an exclusive lock on that page, so they are
 * stable while we hold one.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "vacuum/page/visibility.h"

/* The map's format on disk. */
#define BLOCKS_PER_MAP_BYTE (BITS_PER_BYTE / BITS_PER_HEAPBLOCK)
#define BLOCKS_PER_MAP_PAGE                                                                        \
	((BlockNumber) (BLCKSZ - MAXALIGN(SizeOfPageHeaderData)) * BLOCKS_PER_MAP_BYTE)

uint8
visibility_bits(PageContext *context, Buffer buffer)
{
	BlockNumber block = BufferGetBlockNumber(buffer);

	Assert(compat_buffer_is_exclusive(buffer) && visibilitymap_pin_ok(block, context->map_buffer));
	return visibilitymap_get_status(context->table, block, &context->map_buffer);
}

/*
 * Counts the blocks from first on that are all-visible and have the given all-frozen
 * bit.  It may find fewer than there are, since it looks at whole bytes of one page of
 * the map.  Like visibilitymap_get_status(), it takes no lock.
 */
BlockNumber
visibility_run(Relation table, BlockNumber first, BlockNumber most, bool frozen, Buffer *map_buffer)
{
	uint8 bits = VISIBILITYMAP_ALL_VISIBLE | (frozen ? VISIBILITYMAP_ALL_FROZEN : 0);
	BlockNumber position = first % BLOCKS_PER_MAP_PAGE;
	BlockNumber bytes = Min(most, BLOCKS_PER_MAP_PAGE - position) / BLOCKS_PER_MAP_BYTE;
	BlockNumber alike = 0;
	const uint8 *map;

	if (first % BLOCKS_PER_MAP_BYTE != 0 || bytes == 0 ||
		visibilitymap_get_status(table, first, map_buffer) != bits)
		return 0;

	map = (uint8 *) PageGetContents(BufferGetPage(*map_buffer)) + position / BLOCKS_PER_MAP_BYTE;
	while (alike < bytes && map[alike] == bits * 0x55)
		alike++;
	return alike * BLOCKS_PER_MAP_BYTE;
}

HTSV_Result
visibility_of_tuple(PageContext *context, Buffer buffer, OffsetNumber offset)
{
	Page page = BufferGetPage(buffer);
	ItemId item = PageGetItemId(page, offset);
	HeapTupleData tuple = {.t_len = ItemIdGetLength(item),
						   .t_tableOid = RelationGetRelid(context->table),
						   .t_data = (HeapTupleHeader) PageGetItem(page, item)};
	HTSV_Result state;

	Assert(compat_buffer_is_locked(buffer) && ItemIdIsNormal(item));
	ItemPointerSet(&tuple.t_self, BufferGetBlockNumber(buffer), offset);
	*context->current_offset = offset;
	state = HeapTupleSatisfiesVacuum(&tuple, context->cutoffs.OldestXmin, buffer);
	*context->current_offset = InvalidOffsetNumber;
	return state;
}

/* The page is all-visible.  A standby's query that cannot see conflict_xid is cancelled. */
void
visibility_mark(PageContext *context, Buffer buffer, bool frozen, TransactionId conflict_xid)
{
	uint8 wanted = VISIBILITYMAP_ALL_VISIBLE | (frozen ? VISIBILITYMAP_ALL_FROZEN : 0);

	/* If no bit is new the server logs nothing, and the buffer must not be dirtied without WAL. */
	if ((visibility_bits(context, buffer) & wanted) != wanted)
		compat_set_all_visible(context->table, buffer, context->map_buffer, wanted, conflict_xid);
}

/* Pruning calls no page all-visible while it has dead items, so this judges it once they are freed.
 */
void
visibility_judge_and_mark(PageContext *context, Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	TransactionId newest_xmin = InvalidTransactionId;
	bool frozen = true;

	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
	{
		ItemId item = PageGetItemId(page, offset);
		HeapTupleHeader tuple;
		TransactionId xmin;

		if (ItemIdIsDead(item))
			return;
		if (!ItemIdIsNormal(item))
			continue;

		/* A commit that could not be hinted may not be on disk yet. */
		tuple = (HeapTupleHeader) PageGetItem(page, item);
		if (visibility_of_tuple(context, buffer, offset) != HEAPTUPLE_LIVE ||
			!HeapTupleHeaderXminCommitted(tuple))
			return;

		xmin = HeapTupleHeaderGetXmin(tuple);
		if (!xid_precedes(xmin, context->cutoffs.OldestXmin))
			return;
		if (TransactionIdIsNormal(xmin))
			newest_xmin = xid_newer(newest_xmin, xmin);
		frozen = frozen && !heap_tuple_needs_eventual_freeze(tuple);
	}
	visibility_mark(context, buffer, frozen, newest_xmin);
}

/* The map must never claim more than the page. */
void
visibility_repair_map(PageContext *context, Buffer buffer)
{
	if (PageIsAllVisible(BufferGetPage(buffer)) || visibility_bits(context, buffer) == 0)
		return;

	elog(WARNING,
		 "page is not marked all-visible but visibility map bit is set in relation \"%s\" page %u",
		 RelationGetRelationName(context->table), BufferGetBlockNumber(buffer));
	compat_clear_map_bits(context->table, buffer, context->map_buffer);
}

/* The page has dead line pointers, so it must not be marked all-visible. */
void
visibility_repair_page(PageContext *context, Buffer buffer)
{
	if (!PageIsAllVisible(BufferGetPage(buffer)))
		return;

	elog(WARNING,
		 "page containing LP_DEAD items is marked as all-visible in relation \"%s\" page %u",
		 RelationGetRelationName(context->table), BufferGetBlockNumber(buffer));
	compat_clear_map_bits(context->table, buffer, context->map_buffer);

	/* No record describes this change, so log the whole page. */
	START_CRIT_SECTION();
	PageClearAllVisible(BufferGetPage(buffer));
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(context->table))
		log_newpage_buffer(buffer, true);
	END_CRIT_SECTION();
}
