/*
 * simple_page.c
 *	  Prunes, freezes and frees the commonest kind of page in one step.
 *
 * A page is simple if it has no HOT chain, and each tuple is either committed
 * with an empty xmax, or dead by the fixed OldestXmin.  Then one short loop
 * decides what the server's pruning would, and one WAL record covers it all.
 * The changes themselves are made, and logged, by the server's functions.
 *
 * Nothing is changed until the whole page has proved simple.  Everything else,
 * every sign of damage included, is left to the server.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "vacuum/page/simple_page.h"

typedef struct Inventory
{
	Offsets dead;		 /* dead tuples and dead line pointers */
	Offsets dead_tuples; /* only the former */
	TransactionId newest_deleter;

	int live_count;
	bool has_unhinted;
	bool has_recent; /* a live tuple that not everyone sees yet */

	/* The unfrozen tuples that everyone sees. */
	int freezable_count;
	HeapTupleFreeze freezable[MaxHeapTuplesPerPage];
	TransactionId oldest_xmin;
	TransactionId newest_xmin;
} Inventory;

/* Looking */

static inline bool
add_live_tuple(PageContext *context, Inventory *inventory, HeapTupleHeader tuple,
			   OffsetNumber offset)
{
	const struct VacuumCutoffs *cutoffs = &context->cutoffs;
	TransactionId xmin = HeapTupleHeaderGetRawXmin(tuple);

	inventory->live_count++;
	if (HeapTupleHeaderXminFrozen(tuple))
		return true;
	if (!TransactionIdIsNormal(xmin) || NormalTransactionIdPrecedes(xmin, cutoffs->relfrozenxid))
		return false;

	inventory->has_unhinted |= !HeapTupleHeaderXminCommitted(tuple);
	if (!NormalTransactionIdPrecedes(xmin, cutoffs->OldestXmin))
	{
		inventory->has_recent = true;
		return true;
	}

	inventory->oldest_xmin = xid_older(inventory->oldest_xmin, xmin);
	inventory->newest_xmin = xid_newer(inventory->newest_xmin, xmin);
	inventory->freezable[inventory->freezable_count++] = (HeapTupleFreeze){
		.xmax = InvalidTransactionId,
		.t_infomask2 = tuple->t_infomask2,
		.t_infomask = tuple->t_infomask | HEAP_XMIN_FROZEN,
		.checkflags = HEAP_FREEZE_CHECK_XMIN_COMMITTED,
		.offset = offset,
	};
	return true;
}

static bool
add_deleted_tuple(PageContext *context, Inventory *inventory, HeapTupleHeader tuple)
{
	TransactionId deleter;

	if (!fate_is_commit(fate_of_deleter(&context->fates, tuple, &deleter)) ||
		!TransactionIdIsNormal(deleter) ||
		!NormalTransactionIdPrecedes(deleter, context->cutoffs.OldestXmin))
		return false;

	if (deleter != HeapTupleHeaderGetXmin(tuple))
		inventory->newest_deleter = xid_newer(inventory->newest_deleter, deleter);
	return true;
}

/* Returns false if the tuple is not simple. */
static inline bool
add_tuple(PageContext *context, Inventory *inventory, HeapTupleHeader tuple, OffsetNumber offset)
{
	XidFate inserted;

	if ((tuple->t_infomask & (HEAP_MOVED | HEAP_XMAX_IS_MULTI)) ||
		(tuple->t_infomask2 & (HEAP_HOT_UPDATED | HEAP_ONLY_TUPLE)))
		return false;

	inserted = fate_of_inserter(&context->fates, tuple);
	if (inserted == FATE_COMMITTED)
	{
		if ((tuple->t_infomask & HEAP_XMAX_INVALID) &&
			HeapTupleHeaderGetRawXmax(tuple) == InvalidTransactionId)
			return add_live_tuple(context, inventory, tuple, offset);
		if (!add_deleted_tuple(context, inventory, tuple))
			return false;
	}
	else if (inserted != FATE_ABORTED)
		return false;

	inventory->dead.items[inventory->dead.count++] = offset;
	inventory->dead_tuples.items[inventory->dead_tuples.count++] = offset;
	return true;
}

static bool
take_inventory(PageContext *context, Page page, Inventory *inventory)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	bool is_simple = true;

	inventory->dead.count = inventory->dead_tuples.count = 0;
	inventory->live_count = inventory->freezable_count = 0;
	inventory->has_unhinted = inventory->has_recent = false;
	inventory->newest_deleter = inventory->newest_xmin = InvalidTransactionId;
	inventory->oldest_xmin = context->cutoffs.OldestXmin;

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last && is_simple; offset++)
	{
		ItemId item = PageGetItemId(page, offset);

		*context->current_offset = offset;
		if (ItemIdIsNormal(item))
			is_simple =
				add_tuple(context, inventory, (HeapTupleHeader) PageGetItem(page, item), offset);
		else if (ItemIdIsDead(item))
			inventory->dead.items[inventory->dead.count++] = offset;
		else
			is_simple = !ItemIdIsRedirected(item);
	}
	*context->current_offset = InvalidOffsetNumber;
	return is_simple;
}

/* Deciding */

static bool
are_equal(const Offsets *a, const Offsets *b)
{
	return a->count == b->count && memcmp(a->items, b->items, a->count * sizeof(OffsetNumber)) == 0;
}

/* Like stock, freeze when it is due, or when that freezes all of a page that is imaged anyway. */
static bool
should_freeze(const PageContext *context, Buffer buffer, const Inventory *inventory, bool prunes,
			  bool sets_hints)
{
	if (inventory->freezable_count == 0)
		return false;
	if (xid_precedes(inventory->oldest_xmin, context->cutoffs.FreezeLimit))
		return true;
	return !inventory->has_recent && RelationNeedsWAL(context->table) &&
		   (prunes || (sets_hints && XLogHintBitIsNeeded())) && XLogCheckBufferNeedsBackup(buffer);
}

/* A standby's query must go if it still sees a removed row, or does not yet see a frozen one. */
static TransactionId
conflict_xid(const Inventory *inventory, bool freezes)
{
	return xid_newer(inventory->newest_deleter,
					 freezes ? inventory->newest_xmin : InvalidTransactionId);
}

/* Changing */

/* Every tuple that is left after pruning has a committed inserter, and the commit is on disk. */
static void
hint_remaining_tuples(Page page)
{
	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
	{
		ItemId item = PageGetItemId(page, offset);

		if (ItemIdIsNormal(item))
			((HeapTupleHeader) PageGetItem(page, item))->t_infomask |= HEAP_XMIN_COMMITTED;
	}
}

static void
apply(PageContext *context, Buffer buffer, Inventory *inventory, bool frees, bool freezes)
{
	Page page = BufferGetPage(buffer);
	PruneRecord changes = {
		.reason = PRUNE_VACUUM_SCAN,
		.conflict_xid = conflict_xid(inventory, freezes),
		.frozen = inventory->freezable,
		.frozen_count = freezes ? inventory->freezable_count : 0,
		.dead = inventory->dead_tuples.items,
		.dead_count = frees ? 0 : inventory->dead_tuples.count,
		.unused = inventory->dead.items,
		.unused_count = frees ? inventory->dead.count : 0,
	};
	bool prunes = changes.dead_count + changes.unused_count > 0;

	/* Replay of such a record cancels a standby's query that has the page pinned. */
	changes.moves_tuples =
		inventory->dead_tuples.count > 0 || (changes.unused_count > 0 && context->index_count == 0);

	Assert(compat_may_set_hints(buffer));
	heap_pre_freeze_checks(buffer, changes.frozen, changes.frozen_count);

	START_CRIT_SECTION();
	((PageHeader) page)->pd_prune_xid = InvalidTransactionId;
	PageClearFull(page);

	if (prunes)
		heap_page_prune_execute(buffer, !changes.moves_tuples, NULL, 0, changes.dead,
								changes.dead_count, changes.unused, changes.unused_count);
	heap_freeze_prepared_tuples(buffer, changes.frozen, changes.frozen_count);
	if (inventory->has_unhinted && (!freezes || inventory->has_recent))
		hint_remaining_tuples(page);

	if (prunes || changes.frozen_count > 0)
	{
		MarkBufferDirty(buffer);
		if (RelationNeedsWAL(context->table))
			compat_log_pruning(context->table, buffer, &changes);
	}
	END_CRIT_SECTION();
}

static void
describe(const Inventory *inventory, bool frees, bool freezes, PageResult *result)
{
	bool keeps_unfrozen = inventory->freezable_count > 0 && !freezes;
	Pruning *rows = &result->rows;

	rows->removed_tuples = inventory->dead_tuples.count;
	rows->frozen_tuples = freezes ? inventory->freezable_count : 0;
	rows->live_tuples = inventory->live_count;
	rows->has_tuples = inventory->live_count > 0;
	rows->dead_items = result->dead.count = frees ? 0 : inventory->dead.count;
	memcpy(result->dead.items, inventory->dead.items, rows->dead_items * sizeof(OffsetNumber));
	if (!freezes)
		rows->oldest_xid = inventory->oldest_xmin;

	rows->needs_marking = !inventory->has_recent && rows->dead_items == 0;
	rows->is_frozen = rows->needs_marking && !keeps_unfrozen;
	rows->conflict_xid = keeps_unfrozen ? inventory->newest_xmin : InvalidTransactionId;
}

/*
 * Does what the server's pruning would, and frees the freeable items if
 * they are given.  Returns false, with the page unchanged, if it is not simple,
 * or if its dead items are not exactly the freeable ones.
 *
 * If has_unsaved_hints is set, the caller calls compat_save_hints() once it
 * has made its own changes.
 */
bool
simple_page_prune(PageContext *context, Buffer buffer, const Offsets *freeable, PageResult *result,
				  bool *has_unsaved_hints)
{
	Page page = BufferGetPage(buffer);
	bool frees = freeable != NULL || context->index_count == 0;
	Inventory inventory;
	bool prunes;
	bool freezes;

	Assert(compat_buffer_is_exclusive(buffer));
	if (!take_inventory(context, page, &inventory) ||
		(freeable != NULL && !are_equal(freeable, &inventory.dead)) ||
		(inventory.dead.count > 0 && PageIsAllVisible(page)))
		return false;

	prunes = (frees ? inventory.dead.count : inventory.dead_tuples.count) > 0;
	*has_unsaved_hints = inventory.has_unhinted || PageIsFull(page) ||
						 TransactionIdIsValid(((PageHeader) page)->pd_prune_xid);
	freezes = should_freeze(context, buffer, &inventory, prunes, *has_unsaved_hints);

	if (prunes || freezes || *has_unsaved_hints)
		apply(context, buffer, &inventory, frees, freezes);
	describe(&inventory, frees, freezes, result);
	return true;
}
