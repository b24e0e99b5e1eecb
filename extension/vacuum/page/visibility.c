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

static uint8
map_bits(Vacuum *vacuum)
{
	return visibilitymap_get_status(vacuum->table, vacuum->block, &vacuum->map_buffer);
}

/*
 * How many blocks from first on are all-visible and have the given all-frozen
 * bit.  It may say fewer than there are: it looks at whole bytes of one page of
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

/* May set hint bits. */
HTSV_Result
visibility_of_tuple(Vacuum *vacuum, Buffer buffer, OffsetNumber offset)
{
	Page page = BufferGetPage(buffer);
	ItemId item = PageGetItemId(page, offset);
	HeapTupleData tuple = {.t_len = ItemIdGetLength(item),
						   .t_tableOid = RelationGetRelid(vacuum->table),
						   .t_data = (HeapTupleHeader) PageGetItem(page, item)};
	HTSV_Result state;

	ItemPointerSet(&tuple.t_self, vacuum->block, offset);
	vacuum->offset = offset;
	state = HeapTupleSatisfiesVacuum(&tuple, vacuum->shared->cutoffs.OldestXmin, buffer);
	vacuum->offset = InvalidOffsetNumber;
	return state;
}

/* The page is all-visible.  A standby's snapshot that cannot see newest_xmin must go. */
void
visibility_mark(Vacuum *vacuum, Buffer buffer, bool frozen, TransactionId newest_xmin)
{
	Page page = BufferGetPage(buffer);
	uint8 wanted = VISIBILITYMAP_ALL_VISIBLE | (frozen ? VISIBILITYMAP_ALL_FROZEN : 0);
	uint8 present = map_bits(vacuum);

	/* The server would log nothing then, and the buffer must not be dirtied unprotected. */
	if ((present & wanted) == wanted)
		return;

	START_CRIT_SECTION();
	MarkBufferDirty(buffer);

	/* An inserter that failed may have left an empty page of which replay knows nothing. */
	if (PageIsEmpty(page) && XLogRecPtrIsInvalid(PageGetLSN(page)) &&
		RelationNeedsWAL(vacuum->table))
		log_newpage_buffer(buffer, true);

	PageSetAllVisible(page);
	visibilitymap_set(vacuum->table, vacuum->block, buffer, InvalidXLogRecPtr, vacuum->map_buffer,
					  newest_xmin, wanted);
	END_CRIT_SECTION();

	vacuum->tally->newly_visible_pages += present == 0;
	vacuum->tally->newly_frozen_pages += frozen;
	vacuum->tally->newly_frozen_visible_pages += present != 0;
}

/* For after freeing: pruning calls no page all-visible while it has dead line pointers. */
void
visibility_judge_and_mark(Vacuum *vacuum, Buffer buffer)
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
		if (visibility_of_tuple(vacuum, buffer, offset) != HEAPTUPLE_LIVE ||
			!HeapTupleHeaderXminCommitted(tuple))
			return;

		xmin = HeapTupleHeaderGetXmin(tuple);
		if (!xid_precedes(xmin, vacuum->shared->cutoffs.OldestXmin))
			return;
		if (TransactionIdIsNormal(xmin))
			newest_xmin = xid_newer(newest_xmin, xmin);
		frozen = frozen && !heap_tuple_needs_eventual_freeze(tuple);
	}
	visibility_mark(vacuum, buffer, frozen, newest_xmin);
}

/* The map must never claim more than the page. */
void
visibility_repair_map(Vacuum *vacuum, Buffer buffer)
{
	if (PageIsAllVisible(BufferGetPage(buffer)) || map_bits(vacuum) == 0)
		return;

	elog(WARNING,
		 "page is not marked all-visible but visibility map bit is set in relation \"%s\" page %u",
		 vacuum->table_name, vacuum->block);
	visibilitymap_clear(vacuum->table, vacuum->block, vacuum->map_buffer, VISIBILITYMAP_VALID_BITS);
}

/* For a page with dead line pointers, which can never be all-visible. */
void
visibility_repair_page(Vacuum *vacuum, Buffer buffer)
{
	if (!PageIsAllVisible(BufferGetPage(buffer)))
		return;

	elog(WARNING,
		 "page containing LP_DEAD items is marked as all-visible in relation \"%s\" page %u",
		 vacuum->table_name, vacuum->block);
	visibilitymap_clear(vacuum->table, vacuum->block, vacuum->map_buffer, VISIBILITYMAP_VALID_BITS);

	/* No record describes this change, so log the whole page. */
	START_CRIT_SECTION();
	PageClearAllVisible(BufferGetPage(buffer));
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(vacuum->table))
		log_newpage_buffer(buffer, true);
	END_CRIT_SECTION();
}
