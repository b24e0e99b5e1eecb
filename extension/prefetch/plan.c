/*
 * plan.c
 *	  Turns the blocks that replay will need into few, large reads.  Nothing
 *	  here has an effect outside the batch.
 *
 * A volume that caps operations is not helped by a deeper queue, only by fewer
 * reads, so two blocks that lie close together are read in one, along with the
 * unneeded blocks between them, the filler.  The reads then go out in the order in
 * which replay needs them, so that replay can advance while the later ones wait.
 */
#include "postgres.h"

#include "common/int.h"

#include "prefetch/plan.h"

/* On cloud volumes, reading this much costs about the same as one more operation. */
#define MAX_FILLER_BLOCKS (64 * 1024 / BLCKSZ)

static inline int
compare_blocks(const NeededBlock *a, const NeededBlock *b)
{
	if (a->tag.relNumber != b->tag.relNumber)
		return pg_cmp_u32(a->tag.relNumber, b->tag.relNumber);
	if (a->tag.dbOid != b->tag.dbOid)
		return pg_cmp_u32(a->tag.dbOid, b->tag.dbOid);
	if (a->tag.spcOid != b->tag.spcOid)
		return pg_cmp_u32(a->tag.spcOid, b->tag.spcOid);
	if (a->tag.forkNum != b->tag.forkNum)
		return pg_cmp_s32(a->tag.forkNum, b->tag.forkNum);
	return pg_cmp_u32(a->tag.blockNum, b->tag.blockNum);
}

#define ST_SORT sort_by_place
#define ST_ELEMENT_TYPE NeededBlock
#define ST_COMPARE(a, b) compare_blocks(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

#define ST_SORT sort_by_need
#define ST_ELEMENT_TYPE PlannedRead
#define ST_COMPARE(a, b) pg_cmp_u64((a)->first_needed_at, (b)->first_needed_at)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

void
prefetch_sort_blocks(Batch *batch)
{
	sort_by_place(batch->blocks, batch->block_count);
}

static bool
can_extend(const PlannedRead *read, const BufferTag *tag, int max_filler)
{
	BlockNumber offset = tag->blockNum - read->first.blockNum;

	return in_same_file(&read->first, tag) && offset < MAX_READ_BLOCKS &&
		   offset <= read->length + max_filler;
}

static uint64
merge(Batch *batch, int max_filler)
{
	PlannedRead *read = NULL;
	uint64 bytes = 0;

	batch->read_count = 0;
	for (int i = 0; i < batch->block_count; i++)
	{
		const NeededBlock *block = &batch->blocks[i];
		int length;

		Assert(i == 0 || compare_blocks(block - 1, block) <= 0);
		if (read == NULL || !can_extend(read, &block->tag, max_filler))
		{
			read = &batch->reads[batch->read_count++];
			*read = (PlannedRead){.first = block->tag, .first_needed_at = block->lsn};
		}
		length = block->tag.blockNum - read->first.blockNum + 1;
		bytes += (uint64) (length - read->length) * BLCKSZ;
		read->length = length;
		read->needed |= 1U << (length - 1);
		read->first_needed_at = Min(read->first_needed_at, block->lsn);
		read->last_needed_at = Max(read->last_needed_at, block->lsn);
	}
	return bytes;
}

uint64
prefetch_plan_reads(Batch *batch, uint64 byte_limit)
{
	int max_filler = MAX_FILLER_BLOCKS;
	uint64 bytes;

	while ((bytes = merge(batch, max_filler)) > byte_limit && max_filler > 0)
		max_filler /= 2;
	sort_by_need(batch->reads, batch->read_count);
	return bytes;
}
