/*
 * sweep.c
 *	  One process's share of a batch: it cleans the leaves among the blocks that it claims.
 *
 * A sweeper pins no block outside its own chunks, since another may be waiting for
 * that block's cleanup lock.  Whatever needs a second page is marked for the owner.
 */
#include "postgres.h"

#include "storage/indexfsm.h"

#include "observer.h"
#include "vacuum/btree/leaf.h"
#include "vacuum/btree/sweep.h"
#include "vacuum/run/stream.h"

typedef struct Sweep
{
	Tree *tree;
	Range chunk;
	SweepCounts counts;
} Sweep;

static BlockNumber
next_block(void *state, void *unused)
{
	Sweep *sweep = state;
	Tree *tree = sweep->tree;

	if (sweep->chunk.next == sweep->chunk.end &&
		!board_claim(tree->board, &tree->cycle, &sweep->chunk))
		return InvalidBlockNumber;
	return sweep->chunk.next++;
}

static void
sweep_leaf(Sweep *sweep, Buffer buffer, BlockNumber block)
{
	Tree *tree = sweep->tree;
	const Cycle *cycle = &tree->cycle;
	LeafResult leaf = leaf_clean(tree->index, buffer, cycle->id, &tree->lookup);

	sweep->counts.removed_entries += leaf.removed;
	sweep->counts.kept_entries += leaf.kept;

	/* Every block from the length on counts as marked. */
	if (leaf.sibling < cycle->length)
		marks_add(cycle->siblings, leaf.sibling);
	if (leaf.kept == 0)
		board_mark_empty(cycle, block);
}

static void
sweep_other_page(Sweep *sweep, Buffer buffer, BlockNumber block, BTPageOpaque opaque)
{
	Tree *tree = sweep->tree;
	bool is_free =
		opaque == NULL || BTPageIsRecyclable(BufferGetPage(buffer), tree->process->table);

	if (is_free || P_ISDELETED(opaque))
		sweep->counts.deleted_pages++;
	else if (P_ISHALFDEAD(opaque))
		board_mark_empty(&tree->cycle, block);

	if (is_free)
	{
		RecordFreeIndexPage(tree->index, block);
		sweep->counts.free_pages++;
	}
	_bt_relbuf(tree->index, buffer);
}

static void
sweep_page(Sweep *sweep, Buffer buffer)
{
	BlockNumber block = BufferGetBlockNumber(buffer);
	BTPageOpaque opaque;

	observe("sweep", block);
	opaque = tree_lock(sweep->tree, buffer);
	if (leaf_is_live(opaque))
		sweep_leaf(sweep, buffer, block);
	else
		sweep_other_page(sweep, buffer, block, opaque);
	sweep->counts.swept_pages++;
}

BlockNumber
sweep_batch(Tree *tree)
{
	Process *process = tree->process;
	Sweep sweep = {.tree = tree};
	Stream stream;
	Buffer buffer;

	stream_begin(&stream, (StreamRequest){.relation = tree->index,
										  .ring = process_ring(process),
										  .flags = READ_STREAM_FULL,
										  .next_block = next_block,
										  .state = &sweep});
	while (!tree_is_abandoned(tree) && BufferIsValid(buffer = stream_next(&stream, NULL)))
	{
		sweep_page(&sweep, buffer);
		tick_between_pages(&process->tick);
	}
	stream_end(&stream);

	process->tally->of[SWEPT_PAGES] += sweep.counts.swept_pages;
	board_leave(tree->board, &tree->cycle, &sweep.counts);
	return sweep.counts.swept_pages;
}
