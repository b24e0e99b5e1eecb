/*
 * truncate.c
 *	  Gives the empty pages at the end of a table back to the file system.
 *
 * That takes an exclusive lock, for which we never queue, and which we give up
 * when someone else waits for the table.  The workers must be gone: within a
 * lock group, the lock would not keep them out.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/storage.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/lwlock.h"
#include "utils/rel.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "vacuum/run/progress.h"
#include "vacuum/truncate.h"

/* Stock's back-off. */
#define LOCK_ATTEMPTS 100
#define LOCK_RETRY_MILLISECONDS 50
#define WAITER_CHECK_MILLISECONDS 20

#define PREFETCH_PAGES 32

/* More than can be used up while we wait for the lock. */
#define XID_SAFETY_MARGIN 1000000

static int
message_level(const Vacuum *vacuum)
{
	return vacuum->leader->options->params.options & VACOPT_VERBOSE ? INFO : DEBUG2;
}

/* Logging the lock for standbys takes a transaction ID, and a refusal would undo the vacuum. */
static bool
xids_are_available(void)
{
	TransactionId next;
	TransactionId stop;

	LWLockAcquire(XidGenLock, LW_SHARED);
	next = XidFromFullTransactionId(TransamVariables->nextXid);
	stop = TransamVariables->xidStopLimit;
	LWLockRelease(XidGenLock);

	return (int32) (stop - next) > XID_SAFETY_MARGIN;
}

/* Even a dead line pointer keeps a page, since an index may still refer to it. */
static bool
page_is_unused(const Vacuum *vacuum, BlockNumber block)
{
	Buffer buffer =
		ReadBufferExtended(vacuum->table, MAIN_FORKNUM, block, RBM_NORMAL, vacuum->ring);
	Page page = BufferGetPage(buffer);
	OffsetNumber offset;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	offset = PageGetMaxOffsetNumber(page);
	while (offset > 0 && !ItemIdIsUsed(PageGetItemId(page, offset)))
		offset--;
	UnlockReleaseBuffer(buffer);
	return offset == 0;
}

/* The kernel does not read ahead for a scan that goes backwards. */
static void
prefetch_before(const Vacuum *vacuum, BlockNumber end, BlockNumber floor)
{
	for (BlockNumber block = end - Min(end - floor, PREFETCH_PAGES); block < end; block++)
		PrefetchBuffer(vacuum->table, MAIN_FORKNUM, block);
}

/*
 * Returns where the run of unused pages at the end starts, going no lower than
 * floor.  With gave_way, it stops early when someone waits for our lock.
 */
static BlockNumber
find_tail(const Vacuum *vacuum, BlockNumber floor, bool *gave_way)
{
	BlockNumber pages = vacuum->leader->remaining_pages;
	TimestampTz checked = GetCurrentTimestamp();
	BlockNumber end;

	for (end = pages; end > floor; end--)
	{
		CHECK_FOR_INTERRUPTS();
		if ((pages - end) % PREFETCH_PAGES == 0)
		{
			TimestampTz now = GetCurrentTimestamp();

			if (gave_way != NULL &&
				TimestampDifferenceExceeds(checked, now, WAITER_CHECK_MILLISECONDS))
			{
				checked = now;
				*gave_way = LockHasWaitersRelation(vacuum->table, AccessExclusiveLock);
				if (*gave_way)
					break;
			}
			prefetch_before(vacuum, end, floor);
		}
		if (!page_is_unused(vacuum, end - 1))
			break;
	}
	return end;
}

static bool
try_to_lock(const Vacuum *vacuum)
{
	for (int attempt = 0; xids_are_available(); attempt++)
	{
		if (ConditionalLockRelation(vacuum->table, AccessExclusiveLock))
			return true;
		if (attempt == LOCK_ATTEMPTS)
		{
			ereport(message_level(vacuum),
					errmsg("\"%s\": stopping truncate due to conflicting lock request",
						   vacuum->table_name));
			break;
		}

		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 LOCK_RETRY_MILLISECONDS, WAIT_EVENT_VACUUM_TRUNCATE);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}

/* Truncates as far as it gets under one hold of the lock.  Returns whether to go on. */
static bool
truncate_once(Vacuum *vacuum, BlockNumber floor)
{
	BlockNumber before = vacuum->leader->remaining_pages;
	BlockNumber after = before;
	bool gave_way = false;

	if (!try_to_lock(vacuum))
		return false;

	/* Rows may have arrived since the scan.  If the table grew, its end is surely in use. */
	if (RelationGetNumberOfBlocks(vacuum->table) == before)
		after = find_tail(vacuum, floor, &gave_way);
	if (gave_way)
		ereport(message_level(vacuum),
				errmsg("table \"%s\": suspending truncate due to conflicting lock request",
					   vacuum->table_name));

	vacuum->block = after;
	if (after < before)
		RelationTruncate(vacuum->table, after);
	UnlockRelation(vacuum->table, AccessExclusiveLock);
	if (after == before)
		return false;

	vacuum->leader->remaining_pages = after;
	ereport(message_level(vacuum),
			errmsg("table \"%s\": truncated %u to %u pages", vacuum->table_name, before, after));
	return gave_way;
}

/* The pages that were skipped may hold rows, so look at them before taking the lock. */
static bool
tail_is_long_enough(const Vacuum *vacuum, const Tally *total)
{
	BlockNumber pages = vacuum->shared->table_pages;
	BlockNumber shortest = plan_shortest_truncation(pages);

	if (pages - total->nonempty_pages < shortest)
		return false;
	return total->skipped_pages == 0 ||
		   find_tail(vacuum, pages - shortest, NULL) == pages - shortest;
}

void
truncate_empty_tail(Vacuum *vacuum, const Tally *total)
{
	Assert(!IsInParallelMode());
	if (!tail_is_long_enough(vacuum, total))
		return;

	vacuum->block = total->nonempty_pages;
	progress_enter(vacuum, PHASE_TRUNCATE);
	while (truncate_once(vacuum, total->nonempty_pages))
		continue;
}
