/*
 * leaf.c
 *	  Removes the dead entries from one leaf of a B-tree.
 *
 * Nothing that was read under the share lock is relied on, except that the page is
 * a live leaf: only this vacuum could change that, and it deletes no page meanwhile.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "vacuum/btree/leaf.h"

/* The arguments of _bt_delitems_vacuum(), and the TIDs that they amount to. */
typedef struct Changes
{
	int removed;
	int kept;
	int whole_count;
	int partial_count;
	OffsetNumber whole[MaxIndexTuplesPerPage];
	BTVacuumPosting partial[MaxIndexTuplesPerPage];
} Changes;

static void
refuse_damaged_page(Relation index, Buffer buffer)
{
	ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
			errmsg("index \"%s\" contains corrupted page at block %u",
				   RelationGetRelationName(index), BufferGetBlockNumber(buffer)),
			errhint("Please REINDEX it."));
}

/* Returns false if the list does not lie within its entry. */
static bool
judge_posting_list(Changes *changes, IndexTuple entry, OffsetNumber offset, DeadItemsLookup *lookup)
{
	int count = BTreeTupleGetNPosting(entry);
	ItemPointer tids = BTreeTupleGetPosting(entry);
	uint16 dead[MaxTIDsPerBTreePage];
	int dead_count = 0;

	if (count == 0 || count > MaxTIDsPerBTreePage ||
		BTreeTupleGetPostingOffset(entry) + count * sizeof(ItemPointerData) > IndexTupleSize(entry))
		return false;

	for (int i = 0; i < count; i++)
		if (dead_items_contain(&tids[i], lookup))
			dead[dead_count++] = (uint16) i;
	changes->removed += dead_count;
	changes->kept += count - dead_count;

	if (dead_count == count)
		changes->whole[changes->whole_count++] = offset;
	else if (dead_count > 0)
	{
		Size size = dead_count * sizeof(uint16);
		BTVacuumPosting change = palloc(offsetof(BTVacuumPostingData, deletetids) + size);

		change->itup = entry;
		change->updatedoffset = offset;
		change->ndeletedtids = (uint16) dead_count;
		memcpy(change->deletetids, dead, size);
		changes->partial[changes->partial_count++] = change;
	}
	return true;
}

/* Returns false if the page is damaged.  The high key is no entry, whatever its TID looks like. */
static bool
judge_entries(Changes *changes, Page page, DeadItemsLookup *lookup)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	changes->removed = changes->kept = changes->whole_count = changes->partial_count = 0;
	if (last > MaxIndexTuplesPerPage)
		return false;

	for (OffsetNumber offset = P_FIRSTDATAKEY(BTPageGetOpaque(page)); offset <= last; offset++)
	{
		IndexTuple entry = (IndexTuple) PageGetItem(page, PageGetItemId(page, offset));

		if (BTreeTupleIsPosting(entry))
		{
			if (!judge_posting_list(changes, entry, offset, lookup))
				return false;
		}
		else if (dead_items_contain(&entry->t_tid, lookup))
		{
			changes->whole[changes->whole_count++] = offset;
			changes->removed++;
		}
		else
			changes->kept++;
	}
	return true;
}

static BlockNumber
sibling_to_visit(BTPageOpaque opaque, BTCycleId cycle)
{
	if (opaque->btpo_cycleid != cycle || (opaque->btpo_flags & BTP_SPLIT_END) != 0 ||
		P_RIGHTMOST(opaque))
		return InvalidBlockNumber;
	return opaque->btpo_next;
}

LeafResult
leaf_clean(Relation index, Buffer buffer, BTCycleId cycle, DeadItemsLookup *lookup)
{
	Page page = BufferGetPage(buffer);
	BTPageOpaque opaque = BTPageGetOpaque(page);
	BlockNumber sibling;
	Changes changes;

	/* A scan that has copied TIDs from this page keeps its pin until it has used them. */
	Assert(cycle != 0 && leaf_is_live(opaque));
	_bt_upgradelockbufcleanup(index, buffer);
	Assert(leaf_is_live(opaque));

	/* Either change below clears the stamp. */
	sibling = sibling_to_visit(opaque, cycle);
	if (!judge_entries(&changes, page, lookup))
		refuse_damaged_page(index, buffer);

	if (changes.removed > 0)
		_bt_delitems_vacuum(index, buffer, changes.whole, changes.whole_count, changes.partial,
							changes.partial_count);
	else if (opaque->btpo_cycleid == cycle)
	{
		/* If this hint is lost, the page is at worst cleaned once more. */
		opaque->btpo_cycleid = 0;
		MarkBufferDirtyHint(buffer, true);
	}
	_bt_relbuf(index, buffer);

	for (int i = 0; i < changes.partial_count; i++)
		pfree(changes.partial[i]);
	return (LeafResult){changes.removed, changes.kept, sibling};
}
