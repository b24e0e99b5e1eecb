/*
 * visit.h
 *	  What a pass does to the pages of an open table.
 */
#ifndef UPKEEP_EARLY_VISIT_H
#define UPKEEP_EARLY_VISIT_H

#include "early/shared.h"
#include "vacuum/page/context.h"

/* A few pages of one table, in one short transaction. */
typedef struct Slice
{
	PageContext context;
	BlockNumber table_pages;
	BufferAccessStrategy ring;
	EarlyCounts *counts;
	int scanned_pages;

	/* The blocks on which pruning has made room, from the first to just past the last. */
	BlockNumber first_freed;
	BlockNumber end_freed;
} Slice;

extern void visit_begin(Slice *slice, Relation table, BufferAccessStrategy ring,
						EarlyCounts *counts, OffsetNumber *current_offset);
extern void visit_page(Slice *slice, BatchPage *page);
extern void visit_end(Slice *slice);

#endif
