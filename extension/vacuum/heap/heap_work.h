/*
 * heap_work.h
 *	  What the scan and the finish share: their state, and the books they keep of a page.
 */
#ifndef UPKEEP_HEAP_WORK_H
#define UPKEEP_HEAP_WORK_H

#include "vacuum/heap/free_space.h"
#include "vacuum/heap/ledger.h"
#include "vacuum/page/context.h"
#include "vacuum/run/process.h"
#include "vacuum/run/ranges.h"

typedef struct HeapShared
{
	pg_atomic_uint32 eager_successes; /* for scan.c */
	bool frees_noted_items;			  /* for finish.c; the leader sets it between phases */
} HeapShared;

/* One process's part in the phases that work on the heap. */
typedef struct HeapWork
{
	Process *process;
	HeapShared *shared;
	Ledgers *ledgers;
	Ledger *ledger;		   /* this process's own */
	Ranges *scan_ranges;   /* of blocks */
	Ranges *finish_ranges; /* of positions in the dead items */
	FreeSpace free_space;
	PageContext pages;
} HeapWork;

extern Size heap_work_shared_size(int seats);
extern void heap_work_init_shared(HeapShared *shared, const Terms *terms);
extern void heap_work_attach(HeapWork *heap, HeapShared *shared, Process *process,
							 Relation *indexes);

/* Are dead items being collected, for the indexes and a later visit? */
extern bool heap_work_has_rounds(const HeapWork *heap);

extern void heap_work_pin_map(HeapWork *heap, BlockNumber block);
extern void heap_work_release_map(HeapWork *heap);

/* Enters a page in the ledger and the tally.  Each page that is not skipped gets here once. */
extern void heap_work_account(HeapWork *heap, BlockNumber block, const PageResult *result);
extern void heap_work_count_marking(HeapWork *heap, MapChange map);

/* Unlocks and unpins a page that the vacuum is done with, and offers its free space. */
extern void heap_work_release_page(HeapWork *heap, Buffer buffer);
extern void heap_work_end_phase(HeapWork *heap);

#endif
