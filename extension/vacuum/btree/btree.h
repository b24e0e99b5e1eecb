/*
 * btree.h
 *	  Removes the noted items from a B-tree, with any number of processes.
 */
#ifndef UPKEEP_BTREE_H
#define UPKEEP_BTREE_H

#include "access/genam.h"

#include "vacuum/btree/board.h"
#include "vacuum/run/process.h"

/*
 * Does what the server's bulk deletion does, as the index's owner.  The result is zeroed,
 * or that of the round before.  If the failsafe has fired, dead entries may remain.
 */
extern void btree_vacuum(Process *process, Board *board, Relation *indexes, int number,
						 IndexBulkDeleteResult *result);

/* Sweeps for the owners, and returns when the last of them is done. */
extern void btree_help(Process *process, Board *board, Relation *indexes);

#endif
