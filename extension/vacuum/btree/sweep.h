/*
 * sweep.h
 *	  One process's share of a batch: it cleans the leaves among the blocks that it claims.
 */
#ifndef UPKEEP_SWEEP_H
#define UPKEEP_SWEEP_H

#include "vacuum/btree/tree.h"

/* The caller has opened or joined the cycle.  This leaves it, and returns the pages swept. */
extern BlockNumber sweep_batch(Tree *tree);

#endif
