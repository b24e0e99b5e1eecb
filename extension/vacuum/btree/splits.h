/*
 * splits.h
 *	  Cleans the leaves to which a split has moved entries out of the sweep's way.
 */
#ifndef UPKEEP_SPLITS_H
#define UPKEEP_SPLITS_H

#include "vacuum/btree/tree.h"

/* Both are for the owner, while nobody sweeps.  They add the entries that they find to result. */
extern void splits_follow_marks(Tree *tree, IndexBulkDeleteResult *result);
extern void splits_follow_added(Tree *tree, BlockNumber new_length, IndexBulkDeleteResult *result);

#endif
