/*
 * marks.h
 *	  A set of blocks in a fixed amount of shared memory.
 */
#ifndef UPKEEP_MARKS_H
#define UPKEEP_MARKS_H

#include "storage/block.h"

typedef struct Marks Marks;

extern Size marks_size(uint32 words);
extern void marks_init(Marks *marks, uint32 words);

/* Empties the set, and lets it hold any block below the length.  Nobody else may be using it. */
extern void marks_reset(Marks *marks, BlockNumber length);

/* Any number of processes may do this at once. */
extern void marks_add(Marks *marks, BlockNumber block);

/* These two may also name neighbours of a block that was added. */
extern bool marks_contain(Marks *marks, BlockNumber block);

/* Returns the first block of the set from this one on, or InvalidBlockNumber. */
extern BlockNumber marks_next(Marks *marks, BlockNumber block);

#endif
