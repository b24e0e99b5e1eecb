/*
 * ranges.c
 *	  Divides a sequence of pages between the processes.
 *
 * Each seat has a range, from whose start its process claims batches.  A
 * process that runs out takes the far half of the longest range.  So processes
 * work far apart, on different pages of the visibility map and the free space
 * map; each reads sequentially; and no work depends on a worker ever starting.
 *
 * At any time every page is in exactly one range, in one claimed batch, or done.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/spin.h"

#include "vacuum/run/ranges.h"

#define MAX_BATCH_SIZE 256

/* A small table is still cut finely enough for all processes to end together. */
#define BATCHES_PER_SEAT 16

struct Ranges
{
	int seats;
	uint32 batch_size;
	slock_t mutex; /* protects the ranges during a phase */
	Range of[FLEXIBLE_ARRAY_MEMBER];
};

static uint32
length(const Range *range)
{
	return range->end - range->next;
}

Size
ranges_size(int seats)
{
	return offsetof(Ranges, of) + seats * sizeof(Range);
}

void
ranges_init(Ranges *ranges, int seats)
{
	memset(ranges, 0, ranges_size(seats));
	ranges->seats = seats;
	SpinLockInit(&ranges->mutex);
}

void
ranges_start(Ranges *ranges, uint32 count)
{
	uint32 size = ranges->seats == 1 ? count : count / (ranges->seats * BATCHES_PER_SEAT);

	Assert(!ranges_remain(ranges));
	ranges->of[0] = (Range){0, count};
	ranges->batch_size = Max(Min(size, MAX_BATCH_SIZE), 1);
}

static void
steal(Ranges *ranges, Range *own)
{
	Range *longest = own;
	uint32 share;

	for (int seat = 0; seat < ranges->seats; seat++)
		if (length(&ranges->of[seat]) > length(longest))
			longest = &ranges->of[seat];

	share = length(longest);
	if (share > ranges->batch_size)
		share /= 2;
	*own = (Range){longest->end - share, longest->end};
	longest->end -= share;
}

bool
ranges_claim(Ranges *ranges, int seat, Range *batch)
{
	Range *own = &ranges->of[seat];

	Assert(seat < ranges->seats && length(batch) == 0);
	CHECK_FOR_INTERRUPTS();

	SpinLockAcquire(&ranges->mutex);
	if (length(own) == 0)
		steal(ranges, own);
	batch->next = own->next;
	own->next += Min(length(own), ranges->batch_size);
	batch->end = own->next;
	SpinLockRelease(&ranges->mutex);

	return length(batch) > 0;
}

/* Other processes shorten our range only at its end, so the batch still adjoins its start. */
void
ranges_put_back(Ranges *ranges, int seat, const Range *batch)
{
	Assert(length(batch) == 0 || batch->end == ranges->of[seat].next);
	SpinLockAcquire(&ranges->mutex);
	ranges->of[seat].next -= length(batch);
	SpinLockRelease(&ranges->mutex);
}

bool
ranges_remain(const Ranges *ranges)
{
	for (int seat = 0; seat < ranges->seats; seat++)
		if (length(&ranges->of[seat]) > 0)
			return true;
	return false;
}
