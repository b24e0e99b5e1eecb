/*
 * finish.c
 *	  The last heap phase: comes back to the noted pages.
 *
 * Deferred pages are pruned and frozen here in any case.  Line pointers are
 * freed only if every index has just dropped them, and then only those that
 * were noted: a row that died since is still in the indexes.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "utils/rel.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "observer.h"
#include "vacuum/heap/finish.h"
#include "vacuum/run/pace.h"
#include "vacuum/page/page.h"
#include "vacuum/run/ranges.h"
#include "vacuum/heap/reader.h"

#define PIN_POLL_MILLISECONDS 5

/* Stock would not be waiting at all, so a long deadlock_timeout must not prolong the wait. */
#define MAX_PATIENCE_MILLISECONDS 1000

typedef struct Finish
{
	PageSource source;
	Range batch;
} Finish;

static bool
is_deferred(const Vacuum *vacuum, uint32 position)
{
	NotedPage noted;

	dead_items_get(vacuum->dead_items, position, &noted);
	return noted.deferred;
}

/*
 * Tells standbys that rows are about to vanish from the indexes.  Index vacuum
 * records carry no horizon, because in stock's order pruning has logged it.
 *
 * The record needs a page to hang on.  That page is pruned first if possible:
 * once it has been imaged, it would no longer be frozen opportunistically.
 */
void
finish_log_conflict_horizon(Vacuum *vacuum)
{
	TransactionId horizon = state_total(vacuum).conflict_horizon;
	Buffer buffer;
	Offsets dead;

	/* Replay has no page of an unlogged table to apply the record to. */
	if (!TransactionIdIsValid(horizon) || !RelationNeedsWAL(vacuum->table))
		return;

	vacuum->block = dead_items_block(vacuum->dead_items, 0);
	visibilitymap_pin(vacuum->table, vacuum->block, &vacuum->map_buffer);
	buffer =
		ReadBufferExtended(vacuum->table, MAIN_FORKNUM, vacuum->block, RBM_NORMAL, vacuum->ring);

	if (is_deferred(vacuum, 0) && ConditionalLockBufferForCleanup(buffer))
	{
		page_check(buffer);
		(void) page_prune(vacuum, buffer, NULL, &dead);
		dead_items_mark_pruned(vacuum->dead_items, 0);
	}
	else
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);

	START_CRIT_SECTION();
	MarkBufferDirty(buffer);
	log_heap_prune_and_freeze(vacuum->table, buffer, horizon, false, PRUNE_VACUUM_SCAN, NULL, 0,
							  NULL, 0, NULL, 0, NULL, 0);
	END_CRIT_SECTION();

	UnlockReleaseBuffer(buffer);
	state_release_map_buffer(vacuum);
	vacuum->block = InvalidBlockNumber;
}

static BlockNumber
next_block(PageSource *source, uint32 *position)
{
	Finish *finish = (Finish *) source;
	Vacuum *vacuum = source->vacuum;

	while (finish->batch.next < finish->batch.end || ranges_claim(vacuum, &finish->batch))
	{
		*position = finish->batch.next++;
		if (vacuum->shared->free_noted_items || is_deferred(vacuum, *position))
			return dead_items_block(vacuum->dead_items, *position);
		vacuum->tally->revisited_pages++;
	}
	source->is_exhausted = true;
	return InvalidBlockNumber;
}

/* Our lock on the relation, or NoLock. */
static LOCKMODE
own_lock_mode(const Vacuum *vacuum, const LOCKTAG *tag)
{
	if (tag->locktag_type != LOCKTAG_RELATION || tag->locktag_field1 != MyDatabaseId)
		return NoLock;
	for (int i = 0; i < vacuum->shared->index_count; i++)
		if (tag->locktag_field2 == vacuum->jobs[i].index)
			return RowExclusiveLock;
	return tag->locktag_field2 == vacuum->shared->table ? ShareUpdateExclusiveLock : NoLock;
}

/* LockHasWaiters() would be cheaper, but it cannot be asked about the indexes' fast-path locks. */
static bool
blocks_another_session(const Vacuum *vacuum)
{
	LockData *all = GetLockStatusData();
	bool blocks = false;

	for (int i = 0; i < all->nelements && !blocks; i++)
		blocks = all->locks[i].waitLockMode != NoLock &&
				 DoLockModesConflict(all->locks[i].waitLockMode,
									 own_lock_mode(vacuum, &all->locks[i].locktag));
	pfree(all->locks);
	pfree(all);
	return blocks;
}

/*
 * Returns true with the cleanup lock, or false with no lock.  The pin came after
 * the scan, where stock would have frozen the page.  Its holder may now be waiting
 * for our locks, and the server detects no deadlock that involves a pin.  Nobody
 * can tell who holds a pin, so after a short time we give way to any session.
 */
static bool
wait_for_cleanup_lock(Vacuum *vacuum, Buffer buffer)
{
	int patience = Min(DeadlockTimeout, MAX_PATIENCE_MILLISECONDS);
	TimestampTz checked = GetCurrentTimestamp();

	while (!ConditionalLockBufferForCleanup(buffer))
	{
		if (TimestampDifferenceExceeds(checked, GetCurrentTimestamp(), patience))
		{
			if (blocks_another_session(vacuum))
				return false;
			checked = GetCurrentTimestamp();
		}

		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 PIN_POLL_MILLISECONDS, WAIT_EVENT_BUFFER_PIN);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		pace_check(vacuum);
	}
	return true;
}

/* Returns with the buffer locked exclusively, and whether that is a cleanup lock. */
static bool
lock_deferred_page(Vacuum *vacuum, Buffer buffer)
{
	if (ConditionalLockBufferForCleanup(buffer))
		return true;
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	page_check(buffer);
	if (!vacuum->shared->aggressive || !page_must_be_frozen(vacuum, buffer))
		return false;

	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (wait_for_cleanup_lock(vacuum, buffer))
		return true;
	ereport(WARNING, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("could not freeze block %u of table \"%s\"", vacuum->block, vacuum->table_name),
			errdetail("The block is pinned, and another session is waiting for this vacuum."),
			errhint("Vacuum the table again to advance its relfrozenxid."));
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	return false;
}

/* The dead rows of a pinned page stay, without index entries, for the next vacuum. */
static void
give_up_pruning(Vacuum *vacuum, Buffer buffer, Offsets *freeable)
{
	Page page = BufferGetPage(buffer);
	Offsets dead;
	int kept = 0;

	(void) page_pass_over(vacuum, buffer, &dead);
	for (int i = 0; i < freeable->count; i++)
		if (page_item_is_dead(page, freeable->items[i]))
			freeable->items[kept++] = freeable->items[i];
	freeable->count = kept;
}

static void
visit(PageSource *source, Buffer buffer, uint32 position)
{
	Vacuum *vacuum = source->vacuum;
	bool may_free = vacuum->shared->free_noted_items;
	bool may_prune = false;
	NotedPage noted;
	Offsets still_dead;

	dead_items_get(vacuum->dead_items, position, &noted);
	visibilitymap_pin(vacuum->table, noted.block, &vacuum->map_buffer);

	if (noted.deferred)
		may_prune = lock_deferred_page(vacuum, buffer);
	else
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	page_check(buffer);

	if (may_prune)
		(void) page_prune(vacuum, buffer, may_free ? &noted.offsets : NULL, &still_dead);
	else
	{
		if (noted.deferred)
			give_up_pruning(vacuum, buffer, &noted.offsets);
		if (may_free && noted.offsets.count > 0)
			page_free_items(vacuum, buffer, &noted.offsets);
	}

	/* Like stock, offer the space only once the line pointers are free too. */
	if (may_free)
		page_release(vacuum, buffer);
	else
		UnlockReleaseBuffer(buffer);

	vacuum->tally->revisited_pages++;
	observe("finished", noted.block);
}

void
finish_work(Vacuum *vacuum)
{
	Finish finish = {.source = {next_block, visit, vacuum}};

	reader_run(&finish.source);
}
