/*
 * board.c
 *	  Shows which B-trees are being swept, and hands out their blocks.
 *
 * A process owns one B-tree at a time, so each seat has one posting, with two sets
 * of marks behind it.  Blocks are handed out in ascending order, and whoever claims
 * a chunk sweeps it before it leaves.  So when nobody is left in a closed cycle, one
 * block number divides what is swept from what is not.
 */
#include "postgres.h"

#include "storage/condition_variable.h"
#include "storage/spin.h"
#include "utils/wait_event.h"

#include "vacuum/btree/board.h"

/* A batch ends at so many empty leaves, which are then deleted while they are still cached. */
#define EMPTIES_IN_BATCH 256

struct Posting
{
	/* The owner sets these while the cycle is closed and clear. */
	int index_number;
	BTCycleId id;
	BlockNumber length;
	BlockNumber chunk_blocks;

	/* The board's mutex protects these. */
	bool is_open;
	int sweepers;
	BlockNumber next_block;
	SweepCounts counts;

	pg_atomic_uint32 empties; /* in this batch */
};

struct Board
{
	int seats;
	uint32 mark_words;
	slock_t mutex;
	pg_atomic_uint32 cycles_to_end;
	ConditionVariable changed;
	Posting postings[FLEXIBLE_ARRAY_MEMBER];
};

static Size
offset_of_marks(int seats, uint32 words, int number)
{
	return MAXALIGN(offsetof(Board, postings) + seats * sizeof(Posting)) +
		   number * marks_size(words);
}

static Marks *
find_marks(Board *board, int number)
{
	return (Marks *) ((char *) board + offset_of_marks(board->seats, board->mark_words, number));
}

Size
board_size(const Terms *terms)
{
	return offset_of_marks(terms->seat_count, terms->mark_words,
						   MARK_SETS_PER_SEAT * terms->seat_count);
}

void
board_init(Board *board, const Terms *terms)
{
	board->seats = terms->seat_count;
	board->mark_words = terms->mark_words;
	SpinLockInit(&board->mutex);
	pg_atomic_init_u32(&board->cycles_to_end, 0);
	ConditionVariableInit(&board->changed);

	for (int seat = 0; seat < board->seats; seat++)
	{
		board->postings[seat] = (Posting){0};
		pg_atomic_init_u32(&board->postings[seat].empties, 0);
	}
	for (int number = 0; number < MARK_SETS_PER_SEAT * board->seats; number++)
		marks_init(find_marks(board, number), board->mark_words);
}

void
board_expect(Board *board, int cycles)
{
	pg_atomic_write_u32(&board->cycles_to_end, cycles);
}

bool
board_expects_more(Board *board)
{
	return pg_atomic_read_membarrier_u32(&board->cycles_to_end) > 0;
}

static Cycle
describe(Board *board, int seat)
{
	Posting *posting = &board->postings[seat];

	return (Cycle){
		.index_number = posting->index_number,
		.id = posting->id,
		.length = posting->length,
		.siblings = find_marks(board, MARK_SETS_PER_SEAT * seat),
		.empties = find_marks(board, MARK_SETS_PER_SEAT * seat + 1),
		.posting = posting,
	};
}

/* The owner's side */

Cycle
board_post(Board *board, int seat, int index_number, BTCycleId id, BlockNumber length)
{
	Posting *posting = &board->postings[seat];
	Cycle cycle;

	Assert(!posting->is_open && posting->sweepers == 0);
	posting->index_number = index_number;
	posting->id = id;
	posting->length = length;
	posting->chunk_blocks = plan_sweep_chunk(length, board->seats);
	posting->next_block = BTREE_METAPAGE + 1;
	posting->counts = (SweepCounts){0};

	cycle = describe(board, seat);
	marks_reset(cycle.siblings, length);
	marks_reset(cycle.empties, length);
	return cycle;
}

void
board_open(Board *board, const Cycle *cycle)
{
	Posting *posting = cycle->posting;

	Assert(!posting->is_open && posting->sweepers == 0);
	pg_atomic_write_u32(&posting->empties, 0);
	SpinLockAcquire(&board->mutex);
	posting->is_open = true;
	posting->sweepers = 1;
	SpinLockRelease(&board->mutex);
	ConditionVariableBroadcast(&board->changed);
}

void
board_close(Board *board, const Cycle *cycle)
{
	SpinLockAcquire(&board->mutex);
	cycle->posting->is_open = false;
	SpinLockRelease(&board->mutex);
}

/* Taking the mutex also makes visible the marks of those who have left. */
bool
board_is_clear(Board *board, const Cycle *cycle)
{
	int sweepers;

	Assert(!cycle->posting->is_open);
	SpinLockAcquire(&board->mutex);
	sweepers = cycle->posting->sweepers;
	SpinLockRelease(&board->mutex);
	return sweepers == 0;
}

BlockNumber
board_first_unswept(const Cycle *cycle)
{
	Assert(!cycle->posting->is_open && cycle->posting->sweepers == 0);
	return cycle->posting->next_block;
}

bool
board_is_unswept(const Cycle *cycle, BlockNumber block)
{
	return block >= board_first_unswept(cycle) && block < cycle->length;
}

SweepCounts
board_counts(const Cycle *cycle)
{
	Assert(!cycle->posting->is_open && cycle->posting->sweepers == 0);
	return cycle->posting->counts;
}

void
board_take_down(Board *board)
{
	Assert(board_expects_more(board));
	pg_atomic_fetch_sub_u32(&board->cycles_to_end, 1);
	ConditionVariableBroadcast(&board->changed);
}

/* Every sweeper's side */

/* The mutex must be held. */
static BlockNumber
blocks_on_offer(Posting *posting)
{
	if (!posting->is_open || pg_atomic_read_u32(&posting->empties) >= EMPTIES_IN_BATCH)
		return 0;
	return posting->length - Min(posting->next_block, posting->length);
}

bool
board_join(Board *board, Cycle *cycle)
{
	BlockNumber most = 0;
	int chosen = -1;

	SpinLockAcquire(&board->mutex);
	for (int seat = 0; seat < board->seats; seat++)
	{
		BlockNumber blocks = blocks_on_offer(&board->postings[seat]);

		if (blocks > most)
		{
			most = blocks;
			chosen = seat;
		}
	}
	if (chosen >= 0)
		board->postings[chosen].sweepers++;
	SpinLockRelease(&board->mutex);

	if (chosen >= 0)
		*cycle = describe(board, chosen);
	return chosen >= 0;
}

bool
board_claim(Board *board, const Cycle *cycle, Range *chunk)
{
	Posting *posting = cycle->posting;
	BlockNumber blocks;

	SpinLockAcquire(&board->mutex);
	blocks = blocks_on_offer(posting);
	chunk->next = posting->next_block;
	posting->next_block += Min(blocks, posting->chunk_blocks);
	chunk->end = posting->next_block;
	SpinLockRelease(&board->mutex);
	return blocks > 0;
}

void
board_mark_empty(const Cycle *cycle, BlockNumber block)
{
	marks_add(cycle->empties, block);
	pg_atomic_fetch_add_u32(&cycle->posting->empties, 1);
}

void
board_leave(Board *board, const Cycle *cycle, const SweepCounts *counts)
{
	SweepCounts *sum = &cycle->posting->counts;

	SpinLockAcquire(&board->mutex);
	sum->swept_pages += counts->swept_pages;
	sum->deleted_pages += counts->deleted_pages;
	sum->free_pages += counts->free_pages;
	sum->removed_entries += counts->removed_entries;
	sum->kept_entries += counts->kept_entries;
	cycle->posting->sweepers--;
	SpinLockRelease(&board->mutex);
	ConditionVariableBroadcast(&board->changed);
}

void
board_wait(Board *board, long milliseconds)
{
	ConditionVariableTimedSleep(&board->changed, milliseconds,
								WaitEventExtensionNew("UpkeepIndexAssist"));
}

void
board_end_waiting(void)
{
	ConditionVariableCancelSleep();
}
