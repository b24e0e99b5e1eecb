/*
 * visit.c
 *	  What a pass does to the pages of an open table.
 *
 * A page is changed only by the engine's page_prune(), and only if nothing on it is
 * recent, so that one visit is enough.  No line pointer of a chain's root is freed,
 * whether or not the table has an index.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/visibilitymap.h"
#include "access/xlog.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat/buffers.h"
#include "early/visit.h"
#include "vacuum/page/page.h"

#define PAGES_FOR_ESTIMATE 2
#define NOTABLE_GROWTH 1.05

/* What a look at a page has found, before anything is changed. */
typedef struct Glance
{
	bool has_recent;
	int dead_items;
	Size largest_row;
} Glance;

/*
 * Everything that all transactions can see is frozen.  The server's vacuum_get_cutoffs()
 * would give the same, but warns each time if an old transaction holds the cutoffs back.
 */
static struct VacuumCutoffs
take_cutoffs(Relation table)
{
	struct VacuumCutoffs cutoffs = {.relfrozenxid = table->rd_rel->relfrozenxid,
									.relminmxid = table->rd_rel->relminmxid};

	cutoffs.FreezeLimit = cutoffs.OldestXmin = GetOldestNonRemovableTransactionId(table);
	cutoffs.MultiXactCutoff = cutoffs.OldestMxact = GetOldestMultiXactId();
	return cutoffs;
}

void
visit_begin(Slice *slice, Relation table, BufferAccessStrategy ring, EarlyCounts *counts,
			OffsetNumber *current_offset)
{
	Assert(CheckRelationLockedByMe(table, AccessShareLock, false) && ActiveSnapshotSet());
	Assert(RelationNeedsWAL(table));
	*slice = (Slice){
		.context =
			{
				.table = table,
				.cutoffs = take_cutoffs(table),
				.visibility = GlobalVisTestFor(table),
				.index_count = 1, /* our lock does not keep anyone from building the first */
				.fates.survives_crash = true,
				.map_buffer = InvalidBuffer,
				.current_offset = current_offset,
			},
		.table_pages = RelationGetNumberOfBlocks(table),
		.ring = ring,
		.counts = counts,
	};
}

/* The newest XIDs and multixacts may still be running, or be invisible to someone. */
static bool
is_recent(HeapTupleHeader tuple, const struct VacuumCutoffs *cutoffs)
{
	TransactionId xmax = HeapTupleHeaderGetRawXmax(tuple);

	if (!xid_precedes(HeapTupleHeaderGetXmin(tuple), cutoffs->OldestXmin))
		return true;
	if (tuple->t_infomask & HEAP_XMAX_IS_MULTI)
		return !MultiXactIdPrecedes(xmax, cutoffs->OldestMxact);
	return !xid_precedes(xmax, cutoffs->OldestXmin);
}

static Glance
glance_at(Page page, const struct VacuumCutoffs *cutoffs)
{
	Glance glance = {0};

	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
	{
		ItemId item = PageGetItemId(page, offset);

		glance.dead_items += ItemIdIsDead(item);
		if (!ItemIdIsNormal(item))
			continue;
		glance.largest_row = Max(glance.largest_row, MAXALIGN(ItemIdGetLength(item)));
		glance.has_recent |= is_recent((HeapTupleHeader) PageGetItem(page, item), cutoffs);
	}
	return glance;
}

static bool
has_room(Relation table, Page page, const Glance *glance)
{
	return PageGetHeapFreeSpace(page) >=
		   glance->largest_row + RelationGetTargetPageFreeSpace(table, HEAP_DEFAULT_FILLFACTOR);
}

/* As after the server's pruning on access, a row counts as dead until its line pointer is free. */
static void
count_rows(Slice *slice, const Glance *before, const Pruning *rows)
{
	int freed = rows->removed_tuples - (rows->dead_items - before->dead_items);

	if (freed > 0)
		pgstat_update_heap_dead_tuples(slice->context.table, freed);
	slice->counts->of[EARLY_ROWS_REMOVED] += rows->removed_tuples;
	slice->counts->of[EARLY_ROWS_FROZEN] += rows->frozen_tuples;
}

static Visit
visit_locked(Slice *slice, const BatchPage *request, Buffer buffer, bool *has_freed)
{
	Page page = BufferGetPage(buffer);
	PageResult result;
	Glance glance;

	page_check(buffer);
	if (PageIsNew(page) || PageGetLSN(page) <= GetRedoRecPtr())
		return VISIT_MISSED;

	glance = glance_at(page, &slice->context.cutoffs);
	if (glance.has_recent)
		return VISIT_LATER;
	if (request->must_be_full && has_room(slice->context.table, page, &glance))
		return VISIT_FILLING;

	page_prune(&slice->context, buffer, NULL, &result);
	count_rows(slice, &glance, &result.rows);
	*has_freed = result.rows.removed_tuples > 0;
	if (result.map.after != 0)
		return VISIT_MARKED;

	/* Without dead items, only a commit that is not yet on disk or a recent update is in the way.
	 */
	return result.rows.dead_items > 0 ? VISIT_PRUNED : VISIT_LATER;
}

/* Vacuums will skip a marked page, so nobody else would record its room. */
static void
record_room(Slice *slice, BlockNumber block, Size room, bool has_freed)
{
	RecordPageWithFreeSpace(slice->context.table, block, room);
	if (!has_freed)
		return;
	if (slice->end_freed == 0)
		slice->first_freed = block;
	slice->end_freed = block + 1;
}

/*
 * A vacuum that scans fewer than two pages keeps the table's old number of rows, and yet
 * stores its new size.  So a table that has grown must have that many left to scan.
 */
static bool
is_left_for_estimate(const Slice *slice, BlockNumber block)
{
	Form_pg_class class = slice->context.table->rd_rel;

	return slice->table_pages - block <= PAGES_FOR_ESTIMATE && class->reltuples >= 0 &&
		   slice->table_pages > NOTABLE_GROWTH * (BlockNumber) class->relpages;
}

static Visit
visit(Slice *slice, const BatchPage *request)
{
	PageContext *context = &slice->context;
	Relation table = context->table;
	bool has_freed = false;
	Buffer buffer;
	Visit outcome;
	Size room;

	if (!TransactionIdPrecedes(request->xid, context->cutoffs.OldestXmin))
		return VISIT_LATER;
	if (request->block >= slice->table_pages ||
		VM_ALL_FROZEN(table, request->block, &context->map_buffer) ||
		(request->must_be_dirty && !compat_page_is_dirty(table, request->block)))
		return VISIT_MISSED;
	if (is_left_for_estimate(slice, request->block))
		return request->must_be_full ? VISIT_FILLING : VISIT_MISSED;

	visibilitymap_pin(table, request->block, &context->map_buffer);
	buffer = ReadBufferExtended(table, MAIN_FORKNUM, request->block, RBM_NORMAL, slice->ring);
	if (!ConditionalLockBufferForCleanup(buffer))
	{
		ReleaseBuffer(buffer);
		return VISIT_LATER;
	}

	slice->scanned_pages++;
	outcome = visit_locked(slice, request, buffer, &has_freed);
	room = PageGetHeapFreeSpace(BufferGetPage(buffer));
	UnlockReleaseBuffer(buffer);
	if (outcome == VISIT_MARKED)
		record_room(slice, request->block, room, has_freed);
	return outcome;
}

void
visit_page(Slice *slice, BatchPage *page)
{
	Visit outcome = visit(slice, page);

	page->xid = slice->context.cutoffs.OldestXmin;
	page->visit = outcome;
	slice->counts->of[EARLY_PAGES_MARKED] += outcome == VISIT_MARKED;
	slice->counts->of[EARLY_PAGES_PRUNED] += outcome == VISIT_PRUNED;
	slice->counts->of[EARLY_PAGES_MISSED] += outcome == VISIT_MISSED;
}

/* Inserts find the room only in the map's upper levels.  What was there before can wait for a
 * vacuum. */
void
visit_end(Slice *slice)
{
	if (BufferIsValid(slice->context.map_buffer))
		ReleaseBuffer(slice->context.map_buffer);
	if (slice->end_freed > 0)
		FreeSpaceMapVacuumRange(slice->context.table, slice->first_freed, slice->end_freed);
}
