/*
 * collect.c
 *	  Picks the blocks that replay will have to read.
 *
 * Records that create, truncate or drop relations are not interpreted: a block
 * that is not on disk yet is skipped, and one of a file that is about to go is
 * read in vain.
 */
#include "postgres.h"

#include "catalog/pg_tablespace_d.h"
#include "postmaster/interrupt.h"

#include "prefetch/collect.h"
#include "prefetch/files.h"
#include "prefetch/recent.h"
#include "prefetch/status.h"

void
prefetch_collect_blocks(Batch *batch, const DecodedXLogRecord *record, XLogRecPtr replayed)
{
	Assert(batch->block_count < batch->limit);
	for (int id = 0; id <= record->max_block_id; id++)
	{
		const DecodedBkpBlock *block = &record->blocks[id];
		BufferTag tag;
		bool repeated;

		/* The WAL reader does not check these fields, and a bad one would break the file's path. */
		if (!block->in_use || block->forknum > MAX_FORKNUM ||
			(block->rlocator.spcOid == GLOBALTABLESPACE_OID && OidIsValid(block->rlocator.dbOid)))
			continue;

		InitBufferTag(&tag, &block->rlocator, block->forknum, block->blkno);
		repeated = prefetch_recent_note(&tag, record->next_lsn, replayed);

		prefetch_count(BLOCKS_SEEN, 1);
		if (block->apply_image)
			prefetch_count(SKIPPED_IMAGE, 1);
		else if (block->flags & BKPBLOCK_WILL_INIT)
			prefetch_count(SKIPPED_NEW, 1);
		else if (repeated)
			prefetch_count(SKIPPED_REPEATED, 1);
		else
			batch->blocks[batch->block_count++] = (NeededBlock){tag, record->next_lsn};
	}
}

static bool
is_in_shared_buffers(BufferTag *tag)
{
	uint32 hash = BufTableHashCode(tag);
	LWLock *partition = BufMappingPartitionLock(hash);
	bool found;

	LWLockAcquire(partition, LW_SHARED);
	found = BufTableLookup(tag, hash) >= 0;
	LWLockRelease(partition);
	return found;
}

static PrefetchCounter
judge_block(NeededBlock *block, XLogRecPtr replayed)
{
	off_t offset = offset_in_file(&block->tag);
	const OpenFile *file;

	/* Opening thousands of files on a cold disk must not hold a shutdown up. */
	if (block->lsn <= replayed || ShutdownRequestPending)
		return SKIPPED_LATE;
	if (is_in_shared_buffers(&block->tag))
		return SKIPPED_CACHED;
	file = prefetch_data_file(&block->tag);
	if (offset + BLCKSZ > file->size)
		return SKIPPED_MISSING;
	return prefetch_file_is_cached(file, offset, BLCKSZ) ? SKIPPED_CACHED : BLOCKS_REQUESTED;
}

void
prefetch_drop_needless_blocks(Batch *batch, XLogRecPtr replayed)
{
	int kept = 0;

	for (int i = 0; i < batch->block_count; i++)
	{
		PrefetchCounter verdict = judge_block(&batch->blocks[i], replayed);

		if (verdict == BLOCKS_REQUESTED)
			batch->blocks[kept++] = batch->blocks[i];
		else
			prefetch_count(verdict, 1);
	}
	batch->block_count = kept;
}
