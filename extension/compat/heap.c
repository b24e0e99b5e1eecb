/*
 * heap.c
 *	  The server's pruning, visibility map and hint bits, with one face for all majors.
 *
 * These interfaces change with almost every major version, so the rest of the
 * extension reaches them only through this file.
 */
#include "postgres.h"

#include "access/nbtxlog.h"
#include "access/visibilitymap.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "catalog/catalog.h"
#include "common/int.h"
#include "miscadmin.h"
#include "storage/buf_internals.h"
#include "utils/rel.h"

#include "compat/heap.h"

bool
compat_buffer_is_locked(Buffer buffer)
{
#if PG_VERSION_NUM >= 190000
	return BufferIsLockedByMe(buffer);
#else
	return LWLockHeldByMe(BufferDescriptorGetContentLock(GetBufferDescriptor(buffer - 1)));
#endif
}

bool
compat_buffer_is_exclusive(Buffer buffer)
{
#if PG_VERSION_NUM >= 190000
	return BufferIsLockedByMeInMode(buffer, BUFFER_LOCK_EXCLUSIVE);
#else
	return BufferIsExclusiveLocked(buffer);
#endif
}

/* Pruning */

#if PG_VERSION_NUM >= 190000

/*
 * This server marks the page itself, and freezes early only if it is allowed to.  Its
 * shortcut for an all-frozen page is not allowed: that would not save our hints, and
 * would not notice that the map is wrong.
 */
static void
call_pruning(const PruneRequest *request, int options, PruneFreezeResult *result, Pruning *pruning)
{
	PruneFreezeParams params = {
		.relation = request->table,
		.buffer = request->buffer,
		.vmbuffer = request->map_buffer,
		.reason = PRUNE_VACUUM_SCAN,
		.options = options | HEAP_PAGE_PRUNE_SET_VM,
		.vistest = request->visibility,
		.cutoffs = request->cutoffs,
	};

	heap_page_prune_and_freeze(&params, result, request->current_offset, &pruning->oldest_xid,
							   &pruning->oldest_multixact);
	pruning->needs_marking = pruning->is_frozen = false;
	pruning->conflict_xid = InvalidTransactionId;
}

#else

static void
call_pruning(const PruneRequest *request, int options, PruneFreezeResult *result, Pruning *pruning)
{
	heap_page_prune_and_freeze(request->table, request->buffer, request->visibility, options,
							   request->cutoffs, result, PRUNE_VACUUM_SCAN, request->current_offset,
							   &pruning->oldest_xid, &pruning->oldest_multixact);
	pruning->needs_marking = result->all_visible;
	pruning->is_frozen = result->all_frozen;
	pruning->conflict_xid = result->vm_conflict_horizon;
}

#endif

static int
compare_offsets(const void *a, const void *b)
{
	return pg_cmp_u16(*(const OffsetNumber *) a, *(const OffsetNumber *) b);
}

void
compat_prune_and_freeze(const PruneRequest *request, Pruning *pruning, OffsetNumber *dead)
{
	int options = HEAP_PAGE_PRUNE_FREEZE;
	PruneFreezeResult result;

	Assert(compat_buffer_is_exclusive(request->buffer));
	Assert(visibilitymap_pin_ok(BufferGetBlockNumber(request->buffer), request->map_buffer));
	if (request->frees_dead_items)
		options |= HEAP_PAGE_PRUNE_MARK_UNUSED_NOW;

	/*
	 * Stock freezes a page of which it has logged an image for hint bits.  The
	 * server does not know of our hints, but it treats the "page full" hint, which
	 * it clears, in the same way.  If it then logs nothing else, it marks the
	 * buffer dirty for that hint, and that saves ours too.
	 */
	if (request->has_unsaved_hints)
		PageSetFull(BufferGetPage(request->buffer));

	pruning->oldest_xid = request->cutoffs->OldestXmin;
	pruning->oldest_multixact = request->cutoffs->OldestMxact;
	call_pruning(request, options, &result, pruning);

	pruning->removed_tuples = result.ndeleted;
	pruning->frozen_tuples = result.nfrozen;
	pruning->live_tuples = result.live_tuples;
	pruning->recently_dead_tuples = result.recently_dead_tuples;
	pruning->has_tuples = result.hastup;

	pruning->dead_items = result.lpdead_items;
	memcpy(dead, result.deadoffsets, result.lpdead_items * sizeof(OffsetNumber));
	qsort(dead, result.lpdead_items, sizeof(OffsetNumber), compare_offsets);
}

void
compat_log_pruning(Relation table, Buffer buffer, const PruneRecord *record)
{
	Assert(CritSectionCount > 0 && RelationNeedsWAL(table) && BufferIsDirty(buffer));
#if PG_VERSION_NUM >= 190000
	Assert(record->frozen_count + record->dead_count + record->unused_count > 0);
	log_heap_prune_and_freeze(table, buffer, InvalidBuffer, 0, record->conflict_xid,
							  record->moves_tuples, record->reason, record->frozen,
							  record->frozen_count, NULL, 0, record->dead, record->dead_count,
							  record->unused, record->unused_count);
#else
	log_heap_prune_and_freeze(table, buffer, record->conflict_xid, record->moves_tuples,
							  record->reason, record->frozen, record->frozen_count, NULL, 0,
							  record->dead, record->dead_count, record->unused,
							  record->unused_count);
#endif
}

/*
 * A pruning record that changes nothing serves until 18.  In 19 its replay fails an
 * assertion, so there we borrow the B-tree's record whose only effect is the conflict.
 */
void
compat_log_conflict(Relation table, Buffer buffer, TransactionId conflict_xid)
{
#if PG_VERSION_NUM >= 190000
	xl_btree_reuse_page record;

	Assert(RelationNeedsWAL(table));
	memset(&record, 0, sizeof(record));
	record.locator = table->rd_locator;
	record.block = BufferGetBlockNumber(buffer);
	record.snapshotConflictHorizon =
		FullTransactionIdFromAllowableAt(ReadNextFullTransactionId(), conflict_xid);
	record.isCatalogRel = RelationIsAccessibleInLogicalDecoding(table);

	XLogBeginInsert();
	XLogRegisterData(&record, SizeOfBtreeReusePage);
	(void) XLogInsert(RM_BTREE_ID, XLOG_BTREE_REUSE_PAGE);
#else
	START_CRIT_SECTION();
	MarkBufferDirty(buffer);
	compat_log_pruning(table, buffer,
					   &(PruneRecord){.reason = PRUNE_VACUUM_SCAN, .conflict_xid = conflict_xid});
	END_CRIT_SECTION();
#endif
}

/* The visibility map */

#if PG_VERSION_NUM >= 190000

/* This server leaves it to its caller to lock the map's page, and to log the change. */
static void
set_bits(Relation table, Buffer buffer, Buffer map_buffer, uint8 bits, TransactionId conflict_xid)
{
	PageClearPrunable(BufferGetPage(buffer));
	(void) visibilitymap_set(BufferGetBlockNumber(buffer), map_buffer, bits, table->rd_locator);
	if (RelationNeedsWAL(table))
		log_heap_prune_and_freeze(table, buffer, map_buffer, bits, conflict_xid, false,
								  PRUNE_VACUUM_SCAN, NULL, 0, NULL, 0, NULL, 0, NULL, 0);
}

#define lock_map(map_buffer, mode) LockBuffer(map_buffer, mode)

#else

static void
set_bits(Relation table, Buffer buffer, Buffer map_buffer, uint8 bits, TransactionId conflict_xid)
{
	visibilitymap_set(table, BufferGetBlockNumber(buffer), buffer, InvalidXLogRecPtr, map_buffer,
					  conflict_xid, bits);
}

#define lock_map(map_buffer, mode) ((void) 0)

#endif

void
compat_set_all_visible(Relation table, Buffer buffer, Buffer map_buffer, uint8 bits,
					   TransactionId conflict_xid)
{
	Page page = BufferGetPage(buffer);

	Assert(compat_buffer_is_exclusive(buffer));
	lock_map(map_buffer, BUFFER_LOCK_EXCLUSIVE);
	START_CRIT_SECTION();
	MarkBufferDirty(buffer);

	/* An inserter that failed may have left an empty page of which replay knows nothing. */
	if (PageIsEmpty(page) && XLogRecPtrIsInvalid(PageGetLSN(page)) && RelationNeedsWAL(table))
		log_newpage_buffer(buffer, true);

	PageSetAllVisible(page);
	set_bits(table, buffer, map_buffer, bits, conflict_xid);
	END_CRIT_SECTION();
	lock_map(map_buffer, BUFFER_LOCK_UNLOCK);
}

void
compat_clear_map_bits(Relation table, Buffer buffer, Buffer map_buffer)
{
	Assert(compat_buffer_is_exclusive(buffer));
	lock_map(map_buffer, BUFFER_LOCK_EXCLUSIVE);
	(void) visibilitymap_clear(table, BufferGetBlockNumber(buffer), map_buffer,
							   VISIBILITYMAP_VALID_BITS);
	lock_map(map_buffer, BUFFER_LOCK_UNLOCK);
}

/* Hint bits */

bool
compat_may_set_hints(Buffer buffer)
{
	return compat_buffer_is_exclusive(buffer);
}

void
compat_save_hints(Buffer buffer)
{
	Assert(compat_may_set_hints(buffer) && CritSectionCount == 0);
	MarkBufferDirtyHint(buffer, true);
}

/*
 * Opportunistic freezing asks whether the next record will carry an image of the
 * page.  A process answers from what it learned at its last WAL insertion, and
 * before its first it always says no.  In stock, the image for hint bits is that
 * first insertion.  We take no such image, so we insert a record that does nothing.
 */
void
compat_refresh_image_rules(Relation table)
{
	char nothing = 0;

	if (!fullPageWrites || !RelationNeedsWAL(table))
		return;

	(void) GetRedoRecPtr();
	if (XLogRecPtrIsInvalid(ProcLastRecPtr))
	{
		XLogBeginInsert();
		XLogRegisterData(&nothing, sizeof(nothing));
		(void) XLogInsert(RM_XLOG_ID, XLOG_NOOP);
	}
}
