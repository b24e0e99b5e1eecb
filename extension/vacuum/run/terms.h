/*
 * terms.h
 *	  What the leader fixes before a vacuum starts, and every process then goes by.
 */
#ifndef UPKEEP_TERMS_H
#define UPKEEP_TERMS_H

#include "commands/vacuum.h"

#include "vacuum/run/plan.h"

typedef struct Terms
{
	Oid table;
	BlockNumber table_pages;
	int index_count;

	struct VacuumCutoffs cutoffs;
	bool aggressive;
	bool verbose;
	bool collects_dead_items;
	bool write_once;
	bool spares_free_space_map;
	ScanPlan scan;

	int workers_planned;
	bool workers_for_heap;	/* otherwise they start only for the indexes */
	bool workers_for_btree; /* one B-tree alone is worth starting them */
	bool workers_forced;	/* they are to take part however small the table is */
	int seat_count;			/* the leader's, and one for each worker that memory allows */

	bool short_of_shared_memory;
	Size dead_items_size;
	uint32 mark_words;	/* in each set of a B-tree's blocks; 0 if no B-tree is shared */
	int ring_kilobytes; /* of each process */
} Terms;

#endif
