/*
 * btree.c
 *	  Removes the noted items from a B-tree, with any number of processes.
 *
 * One process owns the index for a cycle, which goes in batches.  In each, every
 * process that has nothing else to do sweeps chunks of blocks.  Then the owner alone
 * follows splits and deletes empty leaves.  README.md has the argument, race by race.
 *
 *	btree.c		the course of a cycle, and helping
 *	board.c		the shared state: who sweeps which blocks
 *	marks.c		sets of blocks
 *	sweep.c		one process's share of a batch
 *	leaf.c		cleaning one leaf
 *	splits.c	following splits
 *	deletion.c	deleting empty leaves
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "observer.h"
#include "vacuum/btree/btree.h"
#include "vacuum/btree/deletion.h"
#include "vacuum/btree/splits.h"
#include "vacuum/btree/sweep.h"

#define POLL_MILLISECONDS 100

static Tree
approach(Process *process, Board *board, Relation index)
{
	Tree tree = {.process = process, .board = board, .index = index};

	dead_items_begin_lookup(process->dead_items, &tree.lookup);
	return tree;
}

/* A process that waits leaves its share of the cost budget to the others. */
static void
wait_for_change(Process *process, Board *board)
{
	throttle_leave(&process->throttle);
	board_wait(board, POLL_MILLISECONDS);
	throttle_join(&process->throttle);
	tick_check(&process->tick);
}

/* The lock keeps us from seeing a block that a split has added, but not yet locked. */
static BlockNumber
read_length(Relation index)
{
	BlockNumber length;

	LockRelationForExtension(index, ExclusiveLock);
	length = RelationGetNumberOfBlocks(index);
	UnlockRelationForExtension(index, ExclusiveLock);
	return length;
}

/* Returns the blocks of the batch, when every helper has left. */
static Range
sweep_together(Tree *tree)
{
	BlockNumber first = board_first_unswept(&tree->cycle);

	board_open(tree->board, &tree->cycle);
	(void) sweep_batch(tree);
	board_close(tree->board, &tree->cycle);
	while (!board_is_clear(tree->board, &tree->cycle))
		wait_for_change(tree->process, tree->board);
	board_end_waiting();

	/* A helper that obeyed the failsafe has left a part of its chunk unswept. */
	failsafe_obey(&tree->process->failsafe);
	return (Range){first, board_first_unswept(&tree->cycle)};
}

static void
add_swept_counts(const Tree *tree, IndexBulkDeleteResult *result)
{
	SweepCounts counts = board_counts(&tree->cycle);
	BlockNumber expected = Max(tree->cycle.length, 1) - 1;

	if (counts.swept_pages != expected && !tree_is_abandoned(tree))
		elog(ERROR, "swept %u of the %u pages of index \"%s\"", counts.swept_pages, expected,
			 RelationGetRelationName(tree->index));

	result->tuples_removed += (double) counts.removed_entries;
	result->num_index_tuples += (double) counts.kept_entries;
	result->pages_deleted += counts.deleted_pages;
	result->pages_free += counts.free_pages;
}

static void
run_cycle(Tree *tree, int number, IndexBulkDeleteResult *result)
{
	BTCycleId id;
	BlockNumber length;
	Deletion deletion;

	/* In this order, a split either stamps its pages or has its new page below the length. */
	observe("cycle", number);
	id = _bt_start_vacuum(tree->index);
	length = read_length(tree->index);
	tree->cycle = board_post(tree->board, tree->process->seat, number, id, length);
	deletion_begin(&deletion, tree, result);

	while (board_first_unswept(&tree->cycle) < length && !tree_is_abandoned(tree))
	{
		Range batch = sweep_together(tree);

		observe("barrier", batch.end);
		splits_follow_marks(tree, result);
		deletion_do_batch(&deletion, batch);
	}
	add_swept_counts(tree, result);

	result->num_pages = read_length(tree->index);
	splits_follow_added(tree, result->num_pages, result);
	deletion_end(&deletion);
}

void
btree_vacuum(Process *process, Board *board, Relation *indexes, int number,
			 IndexBulkDeleteResult *result)
{
	Tree tree = approach(process, board, indexes[number]);

	/* These describe the index as it is now.  The other counts add up over the rounds. */
	result->num_index_tuples = 0;
	result->pages_deleted = result->pages_free = 0;
	tick_check(&process->tick);

	PG_ENSURE_ERROR_CLEANUP(_bt_end_vacuum_callback, PointerGetDatum(indexes[number]));
	{
		run_cycle(&tree, number, result);
	}
	PG_END_ENSURE_ERROR_CLEANUP(_bt_end_vacuum_callback, PointerGetDatum(indexes[number]));
	_bt_end_vacuum(tree.index);
	board_take_down(board);
}

static void
help_with(Process *process, Board *board, Relation index, Cycle cycle)
{
	Tree tree = approach(process, board, index);

	tree.cycle = cycle;
	process->position.index_name = RelationGetRelationName(index);
	observe("help", cycle.index_number);
	process->tally->of[HELPED_PAGES] += sweep_batch(&tree);
	process->position.index_name = NULL;
}

void
btree_help(Process *process, Board *board, Relation *indexes)
{
	Cycle cycle;

	while (board_expects_more(board) && !failsafe_is_active(&process->failsafe))
	{
		if (!board_join(board, &cycle))
		{
			wait_for_change(process, board);
			continue;
		}
		board_end_waiting();
		help_with(process, board, indexes[cycle.index_number], cycle);
	}
	board_end_waiting();
}
