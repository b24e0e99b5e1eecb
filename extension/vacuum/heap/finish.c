/*
 * finish.c
 *	  The last heap phase: comes back to the noted pages.
 *
 * Deferred pages are pruned and frozen here in any case.  Line pointers are
 * freed only if every index has just dropped them, and then only those that
 * were noted: a row that died since is still in the indexes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "utils/rel.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "compat/vacuum.h"
#include "observer.h"
#include "vacuum/heap/finish.h"
#include "vacuum/page/page.h"
#include "vacuum/heap/reader.h"

#define PIN_POLL_MILLISECONDS 5

/* Stock would not be waiting at all, so a long deadlock_timeout must not prolong the wait. */
#define MAX_PATIENCE_MILLISECONDS 1000

typedef struct Finish
{
	PageSource source;
	HeapWork *heap;
	Range batch;
} Finish;

static bool
is_deferred(const DeadItems *items, uint32 position)
{
	NotedPage noted;

	dead_items_get(items, position, &noted);
	return noted.deferred;
}

/*
 * Tells standbys that rows are about to vanish from the indexes.  Index vacuum
 * records carry no conflict XID, because in stock's order pruning has logged it.
 *
 * The record must name a page.  That page is pruned first if possible: once
 * it has been imaged, it would no longer be frozen opportunistically.
 */
void
finish_log_conflict(HeapWork *heap)
{
	Process *process = heap->process;
	TransactionId conflict_xid = ledgers_merge(heap->ledgers).conflict_xid;
	BlockNumber block = dead_items_block(process->dead_items, 0);
	Buffer buffer;

	Assert(process_is_leader(process));

	/* Replay has no page of an unlogged table to apply the record to. */
	if (!TransactionIdIsValid(conflict_xid) || !RelationNeedsWAL(process->table))
		return;

	process->position.block = block;
	heap_work_pin_map(heap, block);
	buffer =
		ReadBufferExtended(process->table, MAIN_FORKNUM, block, RBM_NORMAL, process_ring(process));

	if (is_deferred(process->dead_items, 0) && ConditionalLockBufferForCleanup(buffer))
	{
		PageResult result;

		page_check(buffer);
		page_prune(&heap->pages, buffer, NULL, &result);
		heap_work_account(heap, block, &result);
		dead_items_mark_pruned(process->dead_items, 0);
	}
	else
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	page_log_conflict(&heap->pages, buffer, conflict_xid);

	UnlockReleaseBuffer(buffer);
	heap_work_release_map(heap);
	process->position.block = InvalidBlockNumber;
}

static BlockNumber
next_block(PageSource *source, uint32 *position)
{
	Finish *finish = (Finish *) source;
	Process *process = source->process;

	while (finish->batch.next < finish->batch.end ||
		   ranges_claim(finish->heap->finish_ranges, process->seat, &finish->batch))
	{
		*position = finish->batch.next++;
		if (finish->heap->shared->frees_noted_items || is_deferred(process->dead_items, *position))
			return dead_items_block(process->dead_items, *position);
		process->tally->of[REVISITED_PAGES]++;
	}
	source->is_exhausted = true;
	return InvalidBlockNumber;
}

/* Returns the mode in which the vacuum has locked that object, or NoLock. */
static LOCKMODE
own_lock_mode(const HeapWork *heap, const LOCKTAG *tag)
{
	const PageContext *own = &heap->pages;

	if (tag->locktag_type != LOCKTAG_RELATION || tag->locktag_field1 != MyDatabaseId)
		return NoLock;
	for (int i = 0; i < own->index_count; i++)
		if (tag->locktag_field2 == RelationGetRelid(own->indexes[i]))
			return RowExclusiveLock;
	return tag->locktag_field2 == RelationGetRelid(own->table) ? ShareUpdateExclusiveLock : NoLock;
}

/* LockHasWaiters() would be cheaper, but it cannot be asked about the indexes' fast-path locks. */
static bool
blocks_another_session(const HeapWork *heap)
{
	LockData *all = GetLockStatusData();
	bool blocks = false;

	for (int i = 0; i < all->nelements && !blocks; i++)
		blocks = all->locks[i].waitLockMode != NoLock &&
				 DoLockModesConflict(all->locks[i].waitLockMode,
									 own_lock_mode(heap, &all->locks[i].locktag));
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
wait_for_cleanup_lock(HeapWork *heap, Buffer buffer)
{
	int patience = Min(DeadlockTimeout, MAX_PATIENCE_MILLISECONDS);
	TimestampTz checked = GetCurrentTimestamp();

	while (!ConditionalLockBufferForCleanup(buffer))
	{
		if (TimestampDifferenceExceeds(checked, GetCurrentTimestamp(), patience))
		{
			if (blocks_another_session(heap))
				return false;
			checked = GetCurrentTimestamp();
		}

		tick_sleep(&heap->process->tick, PIN_POLL_MILLISECONDS, COMPAT_WAIT_EVENT_BUFFER_PIN);
	}
	return true;
}

/* Returns with the buffer locked exclusively, and whether that is a cleanup lock. */
static bool
lock_deferred_page(HeapWork *heap, Buffer buffer)
{
	if (ConditionalLockBufferForCleanup(buffer))
		return true;
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	page_check(buffer);
	if (!heap->process->terms->aggressive || !page_must_be_frozen(&heap->pages, buffer))
		return false;

	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	if (wait_for_cleanup_lock(heap, buffer))
		return true;
	ereport(WARNING, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("could not freeze block %u of table \"%s\"", BufferGetBlockNumber(buffer),
				   heap->process->position.table_name),
			errdetail("The block is pinned, and another session is waiting for this vacuum."),
			errhint("Vacuum the table again to advance its relfrozenxid."));
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	return false;
}

/* The dead rows of a pinned page stay, without index entries, for the next vacuum. */
static void
give_up_pruning(HeapWork *heap, Buffer buffer, Offsets *freeable, PageResult *result)
{
	Page page = BufferGetPage(buffer);
	int kept = 0;

	page_pass_over(&heap->pages, buffer, result);
	for (int i = 0; i < freeable->count; i++)
		if (page_item_is_dead(page, freeable->items[i]))
			freeable->items[kept++] = freeable->items[i];
	freeable->count = kept;
}

static void
visit(PageSource *source, Buffer buffer, uint32 position)
{
	HeapWork *heap = ((Finish *) source)->heap;
	bool may_free = heap->shared->frees_noted_items;
	bool may_prune = false;
	NotedPage noted;
	PageResult result;

	dead_items_get(heap->process->dead_items, position, &noted);
	heap_work_pin_map(heap, noted.block);

	if (noted.deferred)
		may_prune = lock_deferred_page(heap, buffer);
	else
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	page_check(buffer);

	if (may_prune)
		page_prune(&heap->pages, buffer, may_free ? &noted.offsets : NULL, &result);
	else if (noted.deferred)
		give_up_pruning(heap, buffer, &noted.offsets, &result);
	if (noted.deferred)
		heap_work_account(heap, noted.block, &result);
	if (!may_prune && may_free && noted.offsets.count > 0)
		heap_work_count_marking(heap, page_free_items(&heap->pages, buffer, &noted.offsets));

	/* Like stock, offer the space only once the line pointers are free too. */
	if (may_free)
		heap_work_release_page(heap, buffer);
	else
		UnlockReleaseBuffer(buffer);

	heap->process->tally->of[REVISITED_PAGES]++;
	observe("finished", noted.block);
}

void
finish_begin(HeapWork *heap, bool indexes_dropped_items)
{
	Assert(process_is_leader(heap->process));
	heap->shared->frees_noted_items = indexes_dropped_items;
	ranges_start(heap->finish_ranges, dead_items_pages(heap->process->dead_items));
}

void
finish_work(HeapWork *heap)
{
	Finish finish = {.source = {next_block, visit, heap->process}, .heap = heap};

	Assert(heap->process->position.phase == PHASE_FINISH);
	reader_run(&finish.source);
	heap_work_end_phase(heap);
}
