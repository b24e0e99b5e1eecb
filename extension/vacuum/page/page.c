/*
 * page.c
 *	  What a vacuum does to one heap page.
 *
 * Every page that is not skipped goes through page_prune() or page_pass_over()
 * exactly once.  Their result names the oldest XID that is left on the page.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "vacuum/page/hints.h"
#include "vacuum/page/page.h"
#include "vacuum/page/simple_page.h"
#include "vacuum/page/visibility.h"

/* The arrays here, and the server's, have room for only MaxHeapTuplesPerPage items. */
void
page_check(Buffer buffer)
{
	OffsetNumber last = PageGetMaxOffsetNumber(BufferGetPage(buffer));

	Assert(compat_buffer_is_locked(buffer));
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
begin_result(const PageContext *context, PageResult *result)
{
	result->rows = (Pruning){.oldest_xid = context->cutoffs.OldestXmin,
							 .oldest_multixact = context->cutoffs.OldestMxact};
	result->missed_tuples = 0;
	result->map = (MapChange){0};
	result->dead.count = 0;
}

/* Freeing */

static void
report_survivor(const PageContext *context, Buffer buffer, OffsetNumber offset)
{
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < context->index_count; i++)
		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "",
						 quote_qualified_identifier(context->schema_name,
													RelationGetRelationName(context->indexes[i])));

	ereport(
		ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		errmsg("item (%u,%u) of table \"%s\" was removed from its indexes but is not dead",
			   BufferGetBlockNumber(buffer), offset, RelationGetRelationName(context->table)),
		errdetail("The page was damaged, or changed behind the server's back, during the vacuum."),
		errhint("Rebuild these indexes with REINDEX: %s.", names.data));
}

MapChange
page_free_items(PageContext *context, Buffer buffer, const Offsets *freeable)
{
	OffsetNumber *items = unconstify(OffsetNumber *, &freeable->items[0]);
	uint8 bits_before = visibility_bits(context, buffer);

	Assert(compat_buffer_is_exclusive(buffer) && freeable->count > 0);
	for (int i = 0; i < freeable->count; i++)
		if (!page_item_is_dead(BufferGetPage(buffer), items[i]))
			report_survivor(context, buffer, items[i]);

	START_CRIT_SECTION();
	heap_page_prune_execute(buffer, true, NULL, 0, NULL, 0, items, freeable->count);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(context->table))
		compat_log_pruning(context->table, buffer,
						   &(PruneRecord){.reason = PRUNE_VACUUM_CLEANUP,
										  .unused = items,
										  .unused_count = freeable->count});
	END_CRIT_SECTION();

	visibility_judge_and_mark(context, buffer);
	return (MapChange){bits_before, visibility_bits(context, buffer)};
}

/* Pruning */

static void
prune_in_server(PageContext *context, Buffer buffer, const Offsets *freeable, PageResult *result)
{
	PruneRequest request = {
		.table = context->table,
		.buffer = buffer,
		.map_buffer = context->map_buffer,
		.visibility = context->visibility,
		.cutoffs = &context->cutoffs,
		.frees_dead_items = context->index_count == 0,
		.has_unsaved_hints = hints_set_quietly(&context->fates, buffer, context->current_offset),
		.current_offset = context->current_offset,
	};

	compat_prune_and_freeze(&request, &result->rows, result->dead.items);
	if (result->rows.dead_items > 0)
		visibility_repair_page(context, buffer);

	/* A row that has died since it was noted is still in the indexes, so its item stays. */
	if (freeable != NULL)
	{
		(void) page_free_items(context, buffer, freeable);
		result->rows.needs_marking = false;
	}
	else
		result->dead.count = result->rows.dead_items;
}

void
page_prune(PageContext *context, Buffer buffer, const Offsets *freeable, PageResult *result)
{
	Page page = BufferGetPage(buffer);
	bool has_unsaved_hints = false;

	Assert(compat_buffer_is_exclusive(buffer));
	Assert(freeable == NULL || context->index_count > 0);
	begin_result(context, result);

	/* A new page stays out of the visibility map, so that a promoted standby finds its space. */
	if (PageIsNew(page) && freeable == NULL)
		return;

	visibility_repair_map(context, buffer);
	result->map.before = visibility_bits(context, buffer);
	if (!PageIsAllVisible(page))
		compat_refresh_image_rules(context->table);

	if (!simple_page_prune(context, buffer, freeable, result, &has_unsaved_hints))
		prune_in_server(context, buffer, freeable, result);
	if (result->rows.needs_marking)
		visibility_mark(context, buffer, result->rows.is_frozen, result->rows.conflict_xid);

	/* This comes last, so that it takes no image of a page that was logged anyway. */
	if (has_unsaved_hints)
		compat_save_hints(buffer);
	result->map.after = visibility_bits(context, buffer);
}

/* Pages that someone else has pinned */

/* Lowers the two to the oldest on the page.  Returns whether any is past its freeze limit. */
static bool
find_oldest(const PageContext *context, Page page, TransactionId *xid, MultiXactId *multixact)
{
	bool past_limit = false;

	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
	{
		ItemId item = PageGetItemId(page, offset);

		if (ItemIdIsNormal(item))
			past_limit |= heap_tuple_should_freeze((HeapTupleHeader) PageGetItem(page, item),
												   &context->cutoffs, xid, multixact);
	}
	return past_limit;
}

bool
page_must_be_frozen(const PageContext *context, Buffer buffer)
{
	TransactionId xid = context->cutoffs.OldestXmin;
	MultiXactId multixact = context->cutoffs.OldestMxact;

	Assert(compat_buffer_is_locked(buffer));
	return find_oldest(context, BufferGetPage(buffer), &xid, &multixact);
}

void
page_pass_over(PageContext *context, Buffer buffer, PageResult *result)
{
	Page page = BufferGetPage(buffer);
	Pruning *rows = &result->rows;
	int states[HEAPTUPLE_DELETE_IN_PROGRESS + 1] = {0};

	Assert(compat_buffer_is_locked(buffer));
	begin_result(context, result);
	for (OffsetNumber offset = FirstOffsetNumber; offset <= PageGetMaxOffsetNumber(page); offset++)
	{
		ItemId item = PageGetItemId(page, offset);

		if (ItemIdIsNormal(item))
			states[visibility_of_tuple(context, buffer, offset)]++;

		if (ItemIdIsDead(item) && context->index_count > 0)
			result->dead.items[result->dead.count++] = offset;
		else if (ItemIdIsUsed(item))
		{
			/* Without indexes there is no last phase to free a dead line pointer. */
			states[HEAPTUPLE_DEAD] += ItemIdIsDead(item);
			rows->has_tuples = true;
		}
	}
	(void) find_oldest(context, page, &rows->oldest_xid, &rows->oldest_multixact);

	rows->live_tuples = states[HEAPTUPLE_LIVE] + states[HEAPTUPLE_DELETE_IN_PROGRESS];
	rows->recently_dead_tuples = states[HEAPTUPLE_RECENTLY_DEAD];
	result->missed_tuples = states[HEAPTUPLE_DEAD];
}

/* Standbys */

void
page_log_conflict(PageContext *context, Buffer buffer, TransactionId conflict_xid)
{
	Assert(compat_buffer_is_exclusive(buffer) && TransactionIdIsNormal(conflict_xid));
	compat_log_conflict(context->table, buffer, conflict_xid);
}
