/*
 * board.h
 *	  Shows which B-trees are being swept, and hands out their blocks.
 */
#ifndef UPKEEP_BOARD_H
#define UPKEEP_BOARD_H

#include "access/nbtree.h"

#include "vacuum/btree/marks.h"
#include "vacuum/run/ranges.h"
#include "vacuum/run/terms.h"

typedef struct Board Board;
typedef struct Posting Posting;

/* What a sweep has found. */
typedef struct SweepCounts
{
	BlockNumber swept_pages;
	BlockNumber deleted_pages; /* by earlier deletions; the free pages are among them */
	BlockNumber free_pages;
	int64 removed_entries;
	int64 kept_entries;
} SweepCounts;

/* One pass over one B-tree, as each process that takes part knows it. */
typedef struct Cycle
{
	int index_number;
	BTCycleId id;
	BlockNumber length;
	Marks *siblings; /* blocks that may have received dead entries in a split */
	Marks *empties;	 /* leaves that may be ready for deletion */
	Posting *posting;
} Cycle;

extern Size board_size(const Terms *terms);
extern void board_init(Board *board, const Terms *terms);

/* For the leader, between phases: so many cycles are to come. */
extern void board_expect(Board *board, int cycles);

/* For an owner.  Each batch begins with board_open(), and ends when board_is_clear(). */
extern Cycle board_post(Board *board, int seat, int index_number, BTCycleId id, BlockNumber length);
extern void board_open(Board *board, const Cycle *cycle);
extern void board_close(Board *board, const Cycle *cycle);
extern bool board_is_clear(Board *board, const Cycle *cycle);
extern void board_take_down(Board *board);

/* These three are for the owner of a cycle that is closed and clear. */
extern BlockNumber board_first_unswept(const Cycle *cycle);
extern bool board_is_unswept(const Cycle *cycle, BlockNumber block);
extern SweepCounts board_counts(const Cycle *cycle);

/* For a helper.  The first returns false if no open cycle has blocks to give. */
extern bool board_join(Board *board, Cycle *cycle);
extern bool board_expects_more(Board *board);

/* For whoever has opened or joined a cycle.  It must hold no pin on the index when it leaves. */
extern bool board_claim(Board *board, const Cycle *cycle, Range *chunk);
extern void board_mark_empty(const Cycle *cycle, BlockNumber block);
extern void board_leave(Board *board, const Cycle *cycle, const SweepCounts *counts);

/* Sleeps until the board may have changed.  The last call is followed by board_end_waiting(). */
extern void board_wait(Board *board, long milliseconds);
extern void board_end_waiting(void);

#endif
