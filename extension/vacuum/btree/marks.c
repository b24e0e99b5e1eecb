/*
 * marks.c
 *	  A set of blocks in a fixed amount of shared memory.
 *
 * Where there are fewer bits than blocks, each bit stands for 2^shift neighbouring
 * blocks.  So the set may claim a block that was never added, but it never loses one.
 */
#include "postgres.h"

#include "port/atomics.h"

#include "vacuum/btree/marks.h"

#define WORD_BITS 32

struct Marks
{
	uint32 capacity; /* in words */
	BlockNumber length;
	int shift;
	pg_atomic_uint32 words[FLEXIBLE_ARRAY_MEMBER];
};

Size
marks_size(uint32 words)
{
	return MAXALIGN(offsetof(Marks, words) + words * sizeof(pg_atomic_uint32));
}

void
marks_init(Marks *marks, uint32 words)
{
	marks->capacity = words;
	marks->length = 0;
	marks->shift = 0;
}

void
marks_reset(Marks *marks, BlockNumber length)
{
	Assert(marks->capacity > 0);
	marks->length = length;
	marks->shift = 0;
	while ((length >> marks->shift) / WORD_BITS >= marks->capacity)
		marks->shift++;

	for (uint32 word = 0; word <= (length >> marks->shift) / WORD_BITS; word++)
		pg_atomic_init_u32(&marks->words[word], 0);
}

void
marks_add(Marks *marks, BlockNumber block)
{
	uint32 bit = block >> marks->shift;

	Assert(block < marks->length);
	pg_atomic_fetch_or_u32(&marks->words[bit / WORD_BITS], 1U << (bit % WORD_BITS));
}

/* The bit for this block, and above it those for the later blocks of the same word. */
static uint32
bits_from(Marks *marks, BlockNumber block)
{
	uint32 bit = block >> marks->shift;

	Assert(block < marks->length);
	return pg_atomic_read_u32(&marks->words[bit / WORD_BITS]) >> (bit % WORD_BITS);
}

bool
marks_contain(Marks *marks, BlockNumber block)
{
	return bits_from(marks, block) & 1;
}

BlockNumber
marks_next(Marks *marks, BlockNumber block)
{
	uint64 blocks_per_word = (uint64) WORD_BITS << marks->shift;
	uint64 next = block;

	while (next < marks->length)
	{
		uint32 bits = bits_from(marks, (BlockNumber) next);

		if (bits & 1)
			return (BlockNumber) next;
		next = bits != 0 ? next + 1 : (next / blocks_per_word + 1) * blocks_per_word;
	}
	return InvalidBlockNumber;
}
