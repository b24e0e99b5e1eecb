/*
 * page.c
 *	  What a vacuum does to one heap page.
 *
 * Every page that is not skipped goes through page_prune() or page_pass_over()
 * exactly once.  Those two count its XIDs, and declare it settled.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "common/int.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "vacuum/heap/free_space.h"
#include "vacuum/page/hints.h"
#include "vacuum/page/page.h"
#include "vacuum/page/simple_page.h"
#include "vacuum/page/visibility.h"

/* Arrays here, and in the server, have room for MaxHeapTuplesPerPage. */
void
page_check(Buffer buffer)
{
	OffsetNumber last = PageGetMaxOffsetNumber(BufferGetPage(buffer));

	if (unlikely(last > MaxHeapTuplesPerPage))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("block %u has %u line pointers, more than a heap page can hold",
					   BufferGetBlockNumber(buffer), last));
}

bool
page_item_is_dead(Page page, OffsetNumber offset)
{
	return offset <= PageGetMaxOffsetNumber(page) && ItemIdIsDead(PageGetItemId(page, offset));
}

static void
settle(Vacuum *vacuum, bool has_tuples)
{
	vacuum->tally->settled_pages++;
	if (has_tuples)
		vacuum->tally->nonempty_pages = Max(vacuum->tally->nonempty_pages, vacuum->block + 1);
}

/* Freeing */

static void
report_survivor(const Vacuum *vacuum, OffsetNumber offset)
{
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < vacuum->shared->index_count; i++)
		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "",
						 quote_qualified_identifier(vacuum->schema_name,
													RelationGetRelationName(vacuum->indexes[i])));

	ereport(
		ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		errmsg("item (%u,%u) of table \"%s\" was removed from its indexes but is not dead",
			   vacuum->block, offset, vacuum->table_name),
		errdetail("The page was damaged, or changed behind the server's back, during the vacuum."),
		errhint("Rebuild these indexes with REINDEX: %s.", names.data));
}

/* Frees dead line pointers that no index refers to any more, and marks the page if it can. */
void
page_free_items(Vacuum *vacuum, Buffer buffer, const Offsets *freeable)
{
	OffsetNumber *items = unconstify(OffsetNumber *, &freeable->items[0]);

	for (int i = 0; i < freeable->count; i++)
		if (!page_item_is_dead(BufferGetPage(buffer), items[i]))
			report_survivor(vacuum, items[i]);

	START_CRIT_SECTION();
	heap_page_prune_execute(buffer, true, NULL, 0, NULL, 0, items, freeable->count);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(vacuum->table))
		log_heap_prune_and_freeze(vacuum->table, buffer, InvalidTransactionId, false,
								  PRUNE_VACUUM_CLEANUP, NULL, 0, NULL, 0, NULL, 0, items,
								  freeable->count);
	END_CRIT_SECTION();

	visibility_judge_and_mark(vacuum, buffer);
}

/* Pruning */

static int
compare_offsets(const void *a, const void *b)
{
	return pg_cmp_u16(*(const OffsetNumber *) a, *(const OffsetNumber *) b);
}

/*
 * Opportunistic freezing asks whether a page is about to be imaged.  A process
 * answers from what it learned at its last WAL insertion, and before its first
 * it always says no.  Stock is brought up to date by the image for hint bits.
 */
static void
refresh_image_rules(const Vacuum *vacuum)
{
	char nothing = 0;

	if (!fullPageWrites || !RelationNeedsWAL(vacuum->table))
		return;

	(void) GetRedoRecPtr();
	if (XLogRecPtrIsInvalid(ProcLastRecPtr))
	{
		XLogBeginInsert();
		XLogRegisterData(&nothing, sizeof(nothing));
		(void) XLogInsert(RM_XLOG_ID, XLOG_NOOP);
	}
}

static void
prune_in_server(Vacuum *vacuum, Buffer buffer, PruneFreezeResult *result)
{
	int options = HEAP_PAGE_PRUNE_FREEZE;

	if (vacuum->shared->index_count == 0)
		options |= HEAP_PAGE_PRUNE_MARK_UNUSED_NOW;

	/*
	 * Stock freezes a page that it images for hint bits.  The server cannot see
	 * ours, but it treats the "page full" hint, which it clears, the same way.
	 * If it then logs nothing else, it marks the buffer dirty for that hint, and
	 * so for ours.
	 */
	if (hints_set_quietly(&vacuum->fates, BufferGetPage(buffer), &vacuum->offset))
		PageSetFull(BufferGetPage(buffer));

	heap_page_prune_and_freeze(vacuum->table, buffer, vacuum->visibility, options,
							   &vacuum->shared->cutoffs, result, PRUNE_VACUUM_SCAN, &vacuum->offset,
							   &vacuum->tally->oldest_xid, &vacuum->tally->oldest_multixact);
	qsort(result->deadoffsets, result->lpdead_items, sizeof(OffsetNumber), compare_offsets);
}

/*
 * Prunes and freezes the page, frees the given items, if any, and sets the
 * visibility map.  Without such items, dead gets the line pointers that are now
 * dead, in ascending order.
 */
RowCounts
page_prune(Vacuum *vacuum, Buffer buffer, const Offsets *freeable, Offsets *dead)
{
	Tally *tally = vacuum->tally;
	PruneFreezeResult result;
	bool has_unsaved_hints = false;
	bool is_simple;

	dead->count = 0;
	if (PageIsNew(BufferGetPage(buffer)) && freeable == NULL)
	{
		/* It stays out of the map, so that a promoted standby finds its space. */
		settle(vacuum, false);
		return (RowCounts){0, 0};
	}

	visibility_repair_map(vacuum, buffer);
	if (!PageIsAllVisible(BufferGetPage(buffer)))
		refresh_image_rules(vacuum);
	is_simple = simple_page_prune(vacuum, buffer, freeable, &result, &has_unsaved_hints);
	if (!is_simple)
		prune_in_server(vacuum, buffer, &result);

	if (result.lpdead_items > 0)
		visibility_repair_page(vacuum, buffer);

	if (freeable != NULL && !is_simple)
		page_free_items(vacuum, buffer, freeable);
	else if (result.all_visible)
		visibility_mark(vacuum, buffer, result.all_frozen, result.vm_conflict_horizon);

	/* Last, so that it takes no image of a page that was logged anyway. */
	if (has_unsaved_hints)
		MarkBufferDirtyHint(buffer, true);

	if (freeable == NULL)
	{
		dead->count = result.lpdead_items;
		memcpy(dead->items, result.deadoffsets, dead->count * sizeof(OffsetNumber));
	}
	tally->removed_tuples += result.ndeleted;
	tally->frozen_tuples += result.nfrozen;
	tally->frozen_pages += result.nfrozen > 0;
	settle(vacuum, result.hastup);
	return (RowCounts){result.live_tuples, result.recently_dead_tuples};
}

/* Pages that someone else has pinned */

/* Lowers the two to the oldest on the page.  Returns whether any is past its freeze limit. */
static bool
find_oldest(const Vacuum *vacuum, Page page, TransactionId *xid, MultiXactId *multixact)
{
	bool past_limit = false;

	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
	{
		ItemId item = PageGetItemId(page, offset);

		if (ItemIdIsNormal(item))
			past_limit |= heap_tuple_should_freeze((HeapTupleHeader) PageGetItem(page, item),
												   &vacuum->shared->cutoffs, xid, multixact);
	}
	return past_limit;
}

bool
page_must_be_frozen(const Vacuum *vacuum, Buffer buffer)
{
	TransactionId xid = vacuum->tally->oldest_xid;
	MultiXactId multixact = vacuum->tally->oldest_multixact;

	return find_oldest(vacuum, BufferGetPage(buffer), &xid, &multixact);
}

/* Accounts for a page that cannot be pruned.  Its XIDs hold relfrozenxid back. */
RowCounts
page_pass_over(Vacuum *vacuum, Buffer buffer, Offsets *dead)
{
	Page page = BufferGetPage(buffer);
	Tally *tally = vacuum->tally;
	int states[HEAPTUPLE_DELETE_IN_PROGRESS + 1] = {0};
	bool has_tuples = false;

	dead->count = 0;
	for (OffsetNumber offset = FirstOffsetNumber; offset <= PageGetMaxOffsetNumber(page); offset++)
	{
		ItemId item = PageGetItemId(page, offset);

		if (ItemIdIsNormal(item))
			states[visibility_of_tuple(vacuum, buffer, offset)]++;

		if (ItemIdIsDead(item) && vacuum->shared->index_count > 0)
			dead->items[dead->count++] = offset;
		else if (ItemIdIsUsed(item))
		{
			/* Without indexes there is no last phase to free a dead line pointer. */
			states[HEAPTUPLE_DEAD] += ItemIdIsDead(item);
			has_tuples = true;
		}
	}
	(void) find_oldest(vacuum, page, &tally->oldest_xid, &tally->oldest_multixact);

	tally->missed_tuples += states[HEAPTUPLE_DEAD];
	tally->missed_pages += states[HEAPTUPLE_DEAD] > 0;
	settle(vacuum, has_tuples);
	return (RowCounts){states[HEAPTUPLE_LIVE] + states[HEAPTUPLE_DELETE_IN_PROGRESS],
					   states[HEAPTUPLE_RECENTLY_DEAD]};
}

/* Unlocks and unpins the page, and records its free space. */
void
page_release(Vacuum *vacuum, Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	bool is_new = PageIsNew(page);
	Size space = is_new ? BLCKSZ - SizeOfPageHeaderData : PageGetHeapFreeSpace(page);

	UnlockReleaseBuffer(buffer);

	/* Whoever extended the table may have begun to fill a new page, and knows better. */
	if (!is_new || GetRecordedFreeSpace(vacuum->table, vacuum->block) == 0)
		free_space_record(vacuum, vacuum->block, space);
}
