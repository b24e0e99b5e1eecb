/*
 * tree.h
 *	  One process's handles on the B-tree that it is working on.
 */
#ifndef UPKEEP_TREE_H
#define UPKEEP_TREE_H

#include "vacuum/btree/board.h"
#include "vacuum/run/process.h"

typedef struct Tree
{
	Process *process;
	Board *board;
	Relation index;
	Cycle cycle;
	DeadItemsLookup lookup;
} Tree;

/* Under the failsafe nothing will be freed, so every loop of this folder gives up. */
static inline bool
tree_is_abandoned(const Tree *tree)
{
	return failsafe_is_active(&tree->process->failsafe);
}

static inline Buffer
tree_pin(const Tree *tree, BlockNumber block)
{
	return ReadBufferExtended(tree->index, MAIN_FORKNUM, block, RBM_NORMAL,
							  process_ring(tree->process));
}

/* Takes a share lock.  Returns NULL for a page of zeros, which a failed split may leave. */
static inline BTPageOpaque
tree_lock(const Tree *tree, Buffer buffer)
{
	_bt_lockbuf(tree->index, buffer, BT_READ);
	if (PageIsNew(BufferGetPage(buffer)))
		return NULL;
	_bt_checkpage(tree->index, buffer);
	return BTPageGetOpaque(BufferGetPage(buffer));
}

#endif
