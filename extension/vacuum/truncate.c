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
#include "storage/lmgr.h"
#include "utils/rel.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "throttle/nap.h"
#include "vacuum/truncate.h"
#include "xid_limits.h"

/* These are the times for which stock waits. */
#define LOCK_ATTEMPTS 100
#define LOCK_RETRY_MILLISECONDS 50
#define WAITER_CHECK_MILLISECONDS 20

#define PREFETCH_PAGES 32

/* Other sessions cannot use up this many XIDs while we wait for the lock. */
#define XID_SAFETY_MARGIN 1000000

static int
message_level(const Process *process)
{
	return process->terms->verbose ? INFO : DEBUG2;
}

/* Logging the lock for standbys takes a transaction ID, and a refusal would undo the vacuum. */
static bool
xids_are_available(void)
{
	return xid_limits_remaining(xid_limits_read()) > XID_SAFETY_MARGIN;
}

/* Even a dead line pointer keeps a page, since an index may still refer to it. */
static bool
page_is_unused(const Process *process, BlockNumber block)
{
	Buffer buffer =
		ReadBufferExtended(process->table, MAIN_FORKNUM, block, RBM_NORMAL, process_ring(process));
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
prefetch_before(const Process *process, BlockNumber end, BlockNumber floor)
{
	for (BlockNumber block = end - Min(end - floor, PREFETCH_PAGES); block < end; block++)
		PrefetchBuffer(process->table, MAIN_FORKNUM, block);
}

/*
 * Returns where the run of unused pages at the end starts, going no lower than
 * floor.  With gave_way, it stops early when someone waits for our lock.
 */
static BlockNumber
find_tail(const Process *process, BlockNumber pages, BlockNumber floor, bool *gave_way)
{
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
				*gave_way = LockHasWaitersRelation(process->table, AccessExclusiveLock);
				if (*gave_way)
					break;
			}
			prefetch_before(process, end, floor);
		}
		if (!page_is_unused(process, end - 1))
			break;
	}
	return end;
}

static bool
try_to_lock(const Process *process)
{
	for (int attempt = 0; xids_are_available(); attempt++)
	{
		if (ConditionalLockRelation(process->table, AccessExclusiveLock))
			return true;
		if (attempt == LOCK_ATTEMPTS)
		{
			ereport(message_level(process),
					errmsg("\"%s\": stopping truncate due to conflicting lock request",
						   process->position.table_name));
			break;
		}

		nap(LOCK_RETRY_MILLISECONDS, WAIT_EVENT_VACUUM_TRUNCATE);
	}
	return false;
}

/* Truncates as far as it gets under one hold of the lock.  Returns whether to go on. */
static bool
truncate_once(Process *process, BlockNumber *pages, BlockNumber floor)
{
	BlockNumber before = *pages;
	BlockNumber after = before;
	bool gave_way = false;

	if (!try_to_lock(process))
		return false;

	/* Rows may have arrived since the scan.  If the table grew, its end is surely in use. */
	if (RelationGetNumberOfBlocks(process->table) == before)
		after = find_tail(process, before, floor, &gave_way);
	if (gave_way)
		ereport(message_level(process),
				errmsg("table \"%s\": suspending truncate due to conflicting lock request",
					   process->position.table_name));

	process->position.block = after;
	Assert(CheckRelationLockedByMe(process->table, AccessExclusiveLock, false));
	if (after < before)
		RelationTruncate(process->table, after);
	UnlockRelation(process->table, AccessExclusiveLock);
	if (after == before)
		return false;

	*pages = after;
	ereport(message_level(process), errmsg("table \"%s\": truncated %u to %u pages",
										   process->position.table_name, before, after));
	return gave_way;
}

/* The pages that were skipped may hold rows, so look at them before taking the lock. */
static bool
tail_is_long_enough(const Process *process, const Ledger *total)
{
	BlockNumber pages = process->terms->table_pages;
	BlockNumber shortest = plan_shortest_truncation(pages);

	if (pages - total->nonempty_pages < shortest)
		return false;
	return total->skipped_pages == 0 ||
		   find_tail(process, pages, pages - shortest, NULL) == pages - shortest;
}

BlockNumber
truncate_empty_tail(Process *process, const Ledger *total)
{
	BlockNumber pages = process->terms->table_pages;

	Assert(process_is_leader(process) && !IsInParallelMode());
	if (!tail_is_long_enough(process, total))
		return pages;

	process->position.block = total->nonempty_pages;
	progress_enter(process->progress, PHASE_TRUNCATE);
	while (truncate_once(process, &pages, total->nonempty_pages))
		continue;
	return pages;
}
