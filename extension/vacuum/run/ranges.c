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

#include "vacuum/run/ranges.h"

/* A small table is still cut finely enough for all processes to end together. */
#define BATCHES_PER_SEAT 16

static uint32
length(const Range *range)
{
	return range->end - range->next;
}

static void
set_batch_size(VacuumShared *shared, uint32 count)
{
	uint32 size = shared->seat_count == 1 ? count : count / (shared->seat_count * BATCHES_PER_SEAT);

	shared->batch_size = Max(Min(size, MAX_BATCH_SIZE), 1);
}

/* Between phases. */
void
ranges_start(Vacuum *vacuum, uint32 count)
{
	for (int seat = 0; seat < vacuum->shared->seat_count; seat++)
		vacuum->seats[seat].range = (Range){0, seat == 0 ? count : 0};
	set_batch_size(vacuum->shared, count);
}

static void
steal(Vacuum *vacuum, Range *own)
{
	Range *longest = own;
	uint32 share;

	for (int seat = 0; seat < vacuum->shared->seat_count; seat++)
		if (length(&vacuum->seats[seat].range) > length(longest))
			longest = &vacuum->seats[seat].range;

	share = length(longest);
	if (share > vacuum->shared->batch_size)
		share /= 2;
	*own = (Range){longest->end - share, longest->end};
	longest->end -= share;
}

/* Returns false when nothing is left. */
bool
ranges_claim(Vacuum *vacuum, Range *batch)
{
	VacuumShared *shared = vacuum->shared;
	Range *own = &vacuum->seat->range;

	CHECK_FOR_INTERRUPTS();

	SpinLockAcquire(&shared->mutex);
	if (length(own) == 0)
		steal(vacuum, own);
	batch->next = own->next;
	own->next += Min(length(own), shared->batch_size);
	batch->end = own->next;
	SpinLockRelease(&shared->mutex);

	return length(batch) > 0;
}

/* Returns the rest of the last batch.  Others only shorten our range's end, so it still adjoins. */
void
ranges_put_back(Vacuum *vacuum, const Range *batch)
{
	SpinLockAcquire(&vacuum->shared->mutex);
	vacuum->seat->range.next -= length(batch);
	SpinLockRelease(&vacuum->shared->mutex);
}

/* Between phases. */
bool
ranges_remain(const Vacuum *vacuum)
{
	for (int seat = 0; seat < vacuum->shared->seat_count; seat++)
		if (length(&vacuum->seats[seat].range) > 0)
			return true;
	return false;
}

/* Sets an unfinished scan aside while the ranges serve another phase. */
Range *
ranges_save(const Vacuum *vacuum)
{
	Range *saved = palloc(vacuum->shared->seat_count * sizeof(Range));

	for (int seat = 0; seat < vacuum->shared->seat_count; seat++)
		saved[seat] = vacuum->seats[seat].range;
	return saved;
}

void
ranges_restore(Vacuum *vacuum, Range *saved, uint32 count)
{
	for (int seat = 0; seat < vacuum->shared->seat_count; seat++)
		vacuum->seats[seat].range = saved[seat];
	set_batch_size(vacuum->shared, count);
	pfree(saved);
}
