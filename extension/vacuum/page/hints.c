/*
 * hints.c
 *	  Sets hint bits without dirtying the buffer.
 *
 * With checksums, the first hint on a clean page costs a full-page image, taken
 * before pruning and so with every dead tuple in it.  When the hints are in
 * place beforehand, the only image is that of the pruned page.
 *
 * The caller's exclusive lock keeps the page from being written meanwhile.  If
 * an error intervenes, the hints are merely lost, as they are on a standby.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"

#include "compat/heap.h"
#include "vacuum/page/hints.h"

static uint16
inserter_hint(XidFate fate)
{
	if (fate == FATE_COMMITTED)
		return HEAP_XMIN_COMMITTED;
	return fate == FATE_ABORTED ? HEAP_XMIN_INVALID : 0;
}

/* The only hint for a multixact says that it no longer locks or deletes the tuple. */
static bool
multixact_is_void(FateCache *fates, HeapTupleHeader tuple)
{
	bool only_locks = HEAP_XMAX_IS_LOCKED_ONLY(tuple->t_infomask);

	if (HEAP_LOCKED_UPGRADED(tuple->t_infomask))
		return true;
	if (!only_locks && fate_of(fates, HeapTupleGetUpdateXid(tuple)) != FATE_ABORTED)
		return false;
	return !MultiXactIdIsRunning(HeapTupleHeaderGetRawXmax(tuple), only_locks);
}

static uint16
deleter_hint(FateCache *fates, HeapTupleHeader tuple)
{
	XidFate fate;

	if (tuple->t_infomask & (HEAP_XMAX_COMMITTED | HEAP_XMAX_INVALID))
		return 0;
	if (tuple->t_infomask & HEAP_XMAX_IS_MULTI)
		return multixact_is_void(fates, tuple) ? HEAP_XMAX_INVALID : 0;

	/* A finished locker's XID may be older than the commit log, so that is not asked. */
	if (HEAP_XMAX_IS_LOCKED_ONLY(tuple->t_infomask))
		return TransactionIdIsInProgress(HeapTupleHeaderGetRawXmax(tuple)) ? 0 : HEAP_XMAX_INVALID;

	fate = fate_of(fates, HeapTupleHeaderGetRawXmax(tuple));
	if (fate == FATE_COMMITTED)
		return HEAP_XMAX_COMMITTED;
	return fate == FATE_ABORTED ? HEAP_XMAX_INVALID : 0;
}

/* Returns whether it set any.  The caller sees to it that the buffer is marked. */
bool
hints_set_quietly(FateCache *fates, Buffer buffer, OffsetNumber *current_offset)
{
	Page page = BufferGetPage(buffer);
	bool changed = false;

	Assert(compat_may_set_hints(buffer));
	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
	{
		ItemId item = PageGetItemId(page, offset);
		HeapTupleHeader tuple;
		XidFate inserted;
		uint16 hints = 0;

		if (!ItemIdIsNormal(item))
			continue;
		tuple = (HeapTupleHeader) PageGetItem(page, item);
		if (tuple->t_infomask & HEAP_MOVED)
			continue;

		*current_offset = offset;
		inserted = fate_of_inserter(fates, tuple);
		if (!(tuple->t_infomask & (HEAP_XMIN_COMMITTED | HEAP_XMIN_INVALID)))
			hints |= inserter_hint(inserted);
		if (fate_is_commit(inserted))
			hints |= deleter_hint(fates, tuple);

		if (hints != 0)
		{
			tuple->t_infomask |= hints;
			changed = true;
		}
	}
	*current_offset = InvalidOffsetNumber;
	return changed;
}
