/*
 * deletion.c
 *	  Has the server unlink the leaves that a batch found empty.
 *
 * _bt_pagedel() goes on to the right for as long as it finds empty leaves, with no
 * pause and outside the ring.  Stock seldom meets such a run, because it empties
 * one leaf at a time, but a batch leaves hundreds.  So leaves are deleted from right
 * to left, as far as block numbers show it, and each call takes about one.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/indexfsm.h"
#include "utils/memutils.h"

#include "compat/btree.h"
#include "observer.h"
#include "vacuum/btree/deletion.h"
#include "vacuum/btree/leaf.h"

/* Room in the server's list for the pages of one call, after the list is full. */
#define SPARE_PENDING_PAGES 1024

typedef enum Pass
{
	PASS_DOWNWARDS, /* takes the leaves whose right sibling is a higher block */
	PASS_UPWARDS
} Pass;

void
deletion_begin(Deletion *deletion, Tree *tree, IndexBulkDeleteResult *result)
{
	*deletion = (Deletion){
		.tree = tree,
		.info = {.index = tree->index, .heaprel = tree->process->table},
		.server = {.info = &deletion->info, .stats = result, .cycleid = tree->cycle.id},
	};
	deletion->server.pagedelcontext =
		AllocSetContextCreate(CurrentMemoryContext, "pg_upkeep deletion", ALLOCSET_DEFAULT_SIZES);
	_bt_pendingfsm_init(tree->index, &deletion->server, false);
	deletion->most_pending = Min(deletion->server.maxbufsize,
								 (int) (MaxAllocSize / sizeof(BTPendingFSM)) - SPARE_PENDING_PAGES);
	deletion->server.maxbufsize = deletion->most_pending + SPARE_PENDING_PAGES;
}

/*
 * Each deleted page is counted once: here, unless a sweeper has yet to come to it.  The
 * server's own count goes by the position of a serial scan, so it is replaced.
 */
static void
delete_and_count(Deletion *deletion, Buffer buffer)
{
	const Cycle *cycle = &deletion->tree->cycle;
	BTVacState *server = &deletion->server;
	IndexBulkDeleteResult before = *server->stats;
	int first_pending = server->npendingpages;
	MemoryContext memory = MemoryContextSwitchTo(server->pagedelcontext);
	BlockNumber deleted;

	_bt_pagedel(deletion->info.index, buffer, server);
	MemoryContextSwitchTo(memory);
	MemoryContextReset(server->pagedelcontext);

	deleted = server->stats->pages_newly_deleted - before.pages_newly_deleted;
	for (int i = first_pending; i < server->npendingpages; i++)
		deleted -= board_is_unswept(cycle, server->pendingpages[i].target);
	server->stats->pages_deleted = before.pages_deleted + deleted;
	server->npendingpages = Min(server->npendingpages, deletion->most_pending);
}

/* A half-dead page above the leaves is damage, which the server reports. */
static bool
is_deletable(Buffer buffer, BTPageOpaque opaque)
{
	if (opaque == NULL || P_ISDELETED(opaque))
		return false;
	return P_ISHALFDEAD(opaque) || (P_ISLEAF(opaque) && leaf_is_empty(BufferGetPage(buffer)));
}

/* While we hold a pin, the server's own reads of a page do not take it out of the ring. */
static Buffer
pin_neighbour(const Tree *tree, BlockNumber block)
{
	return block != P_NONE && block < tree->cycle.length ? tree_pin(tree, block) : InvalidBuffer;
}

static void
release_neighbour(Buffer buffer)
{
	if (BufferIsValid(buffer))
		ReleaseBuffer(buffer);
}

static bool
is_empty_and_not_rightmost(const Tree *tree, BlockNumber block)
{
	Buffer buffer = tree_pin(tree, block);
	BTPageOpaque opaque = tree_lock(tree, buffer);
	bool answer = is_deletable(buffer, opaque) && !P_RIGHTMOST(opaque);

	_bt_relbuf(tree->index, buffer);
	return answer;
}

/* Takes a pinned page that was deletable with these links, and releases it. */
static void
delete_page(Deletion *deletion, Buffer buffer, const BTPageOpaqueData *seen)
{
	Tree *tree = deletion->tree;
	Buffer left = pin_neighbour(tree, seen->btpo_prev);
	Buffer right = pin_neighbour(tree, seen->btpo_next);
	bool must_stay = !COMPAT_DELETES_ONWARDS_FROM_HALF_DEAD && P_ISHALFDEAD(seen) &&
					 is_empty_and_not_rightmost(tree, seen->btpo_next);

	observe("delete", BufferGetBlockNumber(buffer));
	if (is_deletable(buffer, tree_lock(tree, buffer)) && !must_stay)
		delete_and_count(deletion, buffer);
	else
		_bt_relbuf(tree->index, buffer);
	release_neighbour(left);
	release_neighbour(right);
}

/* Returns whether the page is left for the other pass. */
static bool
consider(Deletion *deletion, BlockNumber block, Pass pass)
{
	Tree *tree = deletion->tree;
	Buffer buffer;
	BTPageOpaque opaque;
	BTPageOpaqueData seen = {0};
	bool is_candidate;
	bool is_due;

	CHECK_FOR_INTERRUPTS();
	if (!marks_contain(tree->cycle.empties, block) || tree_is_abandoned(tree))
		return false;

	/* Since the sweep the page may have been filled, or deleted along with its left sibling. */
	buffer = tree_pin(tree, block);
	opaque = tree_lock(tree, buffer);
	is_candidate = is_deletable(buffer, opaque);
	if (is_candidate)
		seen = *opaque;
	_bt_unlockbuf(tree->index, buffer);

	is_due = is_candidate && (pass == PASS_UPWARDS || seen.btpo_next > block);
	if (is_due)
		delete_page(deletion, buffer, &seen);
	else
		ReleaseBuffer(buffer);
	tick_between_pages(&tree->process->tick);
	return is_candidate && !is_due;
}

void
deletion_do_batch(Deletion *deletion, Range batch)
{
	Range left = {0};

	Assert(batch.end == board_first_unswept(&deletion->tree->cycle));
	for (BlockNumber block = batch.end; block-- > batch.next;)
		if (consider(deletion, block, PASS_DOWNWARDS))
			left = (Range){block, Max(left.end, block + 1)};
	for (BlockNumber block = left.next; block < left.end; block++)
		(void) consider(deletion, block, PASS_UPWARDS);
}

void
deletion_end(Deletion *deletion)
{
	IndexBulkDeleteResult *result = deletion->server.stats;

	MemoryContextDelete(deletion->server.pagedelcontext);
	_bt_pendingfsm_finalize(deletion->info.index, &deletion->server);

	/* A page that became free before a sweeper came to it has now been counted as free twice. */
	result->pages_free = Min(result->pages_free, result->pages_deleted);
	if (result->pages_free > 0)
		IndexFreeSpaceMapVacuum(deletion->info.index);
}
