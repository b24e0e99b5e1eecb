/*
 * indexes.h
 *	  The index phases: bulk deletion in each round, and the final cleanup.
 */
#ifndef UPKEEP_INDEXES_H
#define UPKEEP_INDEXES_H

#include "vacuum/index/index_work.h"

typedef struct IndexSizes
{
	int large_count;		   /* so many could keep a process busy, by stock's measure */
	BlockNumber largest_btree; /* of those that can be shared; 0 if there is none */
} IndexSizes;

extern IndexSizes indexes_measure(Relation *indexes, int count);

/* For the leader.  Returns whether every index has dropped them, so that they may be freed. */
extern bool indexes_drop_noted_items(IndexWork *work);
extern void indexes_clean_up(IndexWork *work, HeapCount heap);
extern void indexes_update_statistics(const IndexWork *work);

/* One process's share of either phase. */
extern void indexes_work(IndexWork *work);

#endif
