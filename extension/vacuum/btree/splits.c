/*
 * splits.c
 *	  Cleans the leaves to which a split has moved entries out of the sweep's way.
 *
 * A split stamps both halves with the cycle's ID, and entries move only to the right.
 * So from each marked block the owner goes right for as long as the leaves are stamped.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "observer.h"
#include "vacuum/btree/leaf.h"
#include "vacuum/btree/splits.h"

/* Returns the next block of the chain.  A coarse mark may lead to a page of any kind. */
static BlockNumber
visit(Tree *tree, BlockNumber block, IndexBulkDeleteResult *result)
{
	Buffer buffer = tree_pin(tree, block);
	BTPageOpaque opaque = tree_lock(tree, buffer);
	LeafResult leaf;

	if (!leaf_is_live(opaque) || opaque->btpo_cycleid != tree->cycle.id)
	{
		_bt_relbuf(tree->index, buffer);
		return InvalidBlockNumber;
	}

	leaf = leaf_clean(tree->index, buffer, tree->cycle.id, &tree->lookup);
	result->tuples_removed += leaf.removed;
	result->num_index_tuples += leaf.kept;
	tree->process->tally->of[FOLLOWED_PAGES]++;
	return leaf.sibling;
}

/* A block that is still to be swept keeps its stamp, so its sweeper marks the rest of the chain. */
static void
follow_chain(Tree *tree, BlockNumber block, IndexBulkDeleteResult *result)
{
	CHECK_FOR_INTERRUPTS();
	while (BlockNumberIsValid(block) && block != BTREE_METAPAGE &&
		   !board_is_unswept(&tree->cycle, block) && !tree_is_abandoned(tree))
	{
		observe("follow", block);
		block = visit(tree, block, result);
		tick_between_pages(&tree->process->tick);
	}
}

void
splits_follow_marks(Tree *tree, IndexBulkDeleteResult *result)
{
	Marks *marks = tree->cycle.siblings;

	for (BlockNumber block = marks_next(marks, 0); BlockNumberIsValid(block);
		 block = marks_next(marks, block + 1))
		follow_chain(tree, block, result);
	marks_reset(marks, tree->cycle.length);
}

void
splits_follow_added(Tree *tree, BlockNumber new_length, IndexBulkDeleteResult *result)
{
	for (BlockNumber block = tree->cycle.length; block < new_length; block++)
		follow_chain(tree, block, result);
}
