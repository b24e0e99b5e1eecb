/*
 * page.h
 *	  What a vacuum does to one heap page.
 *
 * The buffer is locked, and vacuum->map_buffer pins its part of the visibility map.
 */
#ifndef UPKEEP_PAGE_H
#define UPKEEP_PAGE_H

#include "storage/bufpage.h"

#include "vacuum/run/state.h"

/* What stays on a page.  Only the scan adds these up. */
typedef struct RowCounts
{
	int live;
	int recently_dead;
} RowCounts;

extern void page_check(Buffer buffer);
extern bool page_item_is_dead(Page page, OffsetNumber offset);

/* With a cleanup lock. */
extern RowCounts page_prune(Vacuum *vacuum, Buffer buffer, const Offsets *freeable, Offsets *dead);

/* With an exclusive lock. */
extern void page_free_items(Vacuum *vacuum, Buffer buffer, const Offsets *freeable);

/* With any lock. */
extern bool page_must_be_frozen(const Vacuum *vacuum, Buffer buffer);
extern RowCounts page_pass_over(Vacuum *vacuum, Buffer buffer, Offsets *dead);
extern void page_release(Vacuum *vacuum, Buffer buffer);

#endif
