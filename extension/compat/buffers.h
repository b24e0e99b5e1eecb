/*
 * buffers.h
 *	  Two looks into the buffer manager's own data, which give only hints, and a lock's release.
 */
#ifndef UPKEEP_COMPAT_BUFFERS_H
#define UPKEEP_COMPAT_BUFFERS_H

#include "miscadmin.h"
#include "storage/buf_internals.h"
#include "utils/rel.h"

/* How many buffers the clock sweep has passed.  The count wraps around. */
static inline uint32
compat_sweep_position(void)
{
	uint32 rounds;
	uint32 position = StrategySyncStart(&rounds, NULL);

	return rounds * (uint32) NBuffers + position;
}

/* Whether the table's page is in shared buffers, and has yet to be written.  This reads nothing. */
static inline bool
compat_page_is_dirty(Relation table, BlockNumber block)
{
	BufferTag tag;
	uint32 hash;
	int buffer;
	bool is_dirty;

	InitBufferTag(&tag, &table->rd_locator, MAIN_FORKNUM, block);
	hash = BufTableHashCode(&tag);
	LWLockAcquire(BufMappingPartitionLock(hash), LW_SHARED);
	buffer = BufTableLookup(&tag, hash);
#if PG_VERSION_NUM >= 190000
	is_dirty = buffer >= 0 && (pg_atomic_read_u64(&GetBufferDescriptor(buffer)->state) & BM_DIRTY);
#else
	is_dirty = buffer >= 0 && (pg_atomic_read_u32(&GetBufferDescriptor(buffer)->state) & BM_DIRTY);
#endif
	LWLockRelease(BufMappingPartitionLock(hash));
	return is_dirty;
}

/*
 * An aborting leader waits for its workers, and since 19 it keeps its buffers locked meanwhile.
 * A worker may be waiting, where no signal reaches it, for a session that waits for that lock.
 * The buffer may have been released since, so it is pinned again before it is asked about.
 */
static inline void
compat_unlock_after_error(RelFileLocator file, BlockNumber block, Buffer buffer)
{
#if PG_VERSION_NUM >= 190000
	if (!ReadRecentBuffer(file, MAIN_FORKNUM, block, buffer))
		return;
	if (BufferIsLockedByMe(buffer))
	{
		/* The error has reset the count that unlocking lowers. */
		HOLD_INTERRUPTS();
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	}
	ReleaseBuffer(buffer);
#endif
}

#endif
