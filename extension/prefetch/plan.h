/*
 * plan.h
 *	  Turns the blocks that replay will need into few, large reads.
 */
#ifndef UPKEEP_PREFETCH_PLAN_H
#define UPKEEP_PREFETCH_PLAN_H

#include "access/xlogdefs.h"
#include "storage/buf_internals.h"

/* Cloud volumes count a read of up to this size as one operation. */
#define MAX_READ_BYTES (256 * 1024)

#define MAX_READ_BLOCKS Min(MAX_READ_BYTES / BLCKSZ, 32)

typedef struct NeededBlock
{
	BufferTag tag;
	XLogRecPtr lsn; /* the end of the first record that needs it */
} NeededBlock;

typedef struct PlannedRead
{
	BufferTag first;
	uint8 length;  /* in blocks, with the filler */
	uint32 needed; /* a bit for each block, which is clear for filler */
	XLogRecPtr first_needed_at;
	XLogRecPtr last_needed_at;
} PlannedRead;

/* The blocks of one stretch of WAL, and then the reads that cover them. */
typedef struct Batch
{
	NeededBlock *blocks;
	int block_count;
	PlannedRead *reads;
	int read_count;
	int limit; /* on block_count; the arrays have room for one more record */
} Batch;

static inline bool
in_same_file(const BufferTag *a, const BufferTag *b)
{
	return a->relNumber == b->relNumber && a->dbOid == b->dbOid && a->spcOid == b->spcOid &&
		   a->forkNum == b->forkNum && a->blockNum / RELSEG_SIZE == b->blockNum / RELSEG_SIZE;
}

extern void prefetch_sort_blocks(Batch *batch);

/* The blocks must be sorted.  Returns the bytes that the reads cover. */
extern uint64 prefetch_plan_reads(Batch *batch, uint64 byte_limit);

#endif
