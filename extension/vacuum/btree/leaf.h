/*
 * leaf.h
 *	  Removes the dead entries from one leaf of a B-tree.
 */
#ifndef UPKEEP_LEAF_H
#define UPKEEP_LEAF_H

#include "access/nbtree.h"

#include "vacuum/page/dead_items.h"

typedef struct LeafResult
{
	int removed; /* TIDs, like the next */
	int kept;
	BlockNumber sibling; /* the caller owes it a visit; InvalidBlockNumber if there is no debt */
} LeafResult;

static inline bool
leaf_is_live(BTPageOpaque opaque)
{
	return opaque != NULL && P_ISLEAF(opaque) && !P_IGNORE(opaque);
}

static inline bool
leaf_is_empty(Page page)
{
	return P_FIRSTDATAKEY(BTPageGetOpaque(page)) > PageGetMaxOffsetNumber(page);
}

/* Takes a live leaf with one pin and a share lock, and releases both. */
extern LeafResult leaf_clean(Relation index, Buffer buffer, BTCycleId cycle,
							 DeadItemsLookup *lookup);

#endif
