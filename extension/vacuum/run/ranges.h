/*
 * ranges.h
 *	  Divides a sequence of pages between the processes.
 */
#ifndef UPKEEP_RANGES_H
#define UPKEEP_RANGES_H

/* A stretch of block numbers, or of positions in the dead items. */
typedef struct Range
{
	uint32 next;
	uint32 end;
} Range;

/* One range for each seat, in shared memory. */
typedef struct Ranges Ranges;

extern Size ranges_size(int seats);
extern void ranges_init(Ranges *ranges, int seats);

/* For the leader, between phases. */
extern void ranges_start(Ranges *ranges, uint32 count);
extern bool ranges_remain(const Ranges *ranges);

/* Replaces a batch that is used up.  Returns false when nothing is left. */
extern bool ranges_claim(Ranges *ranges, int seat, Range *batch);

/* Returns the rest of this seat's last batch. */
extern void ranges_put_back(Ranges *ranges, int seat, const Range *batch);

#endif
