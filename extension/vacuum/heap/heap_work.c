/*
 * heap_work.c
 *	  What the scan and the finish share: their state, and the books they keep of a page.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "vacuum/heap/heap_work.h"

/* HeapShared is followed by the ledgers, and by the ranges of the scan and of the finish. */
static Ledgers *
ledgers_of(HeapShared *shared)
{
	return (Ledgers *) ((char *) shared + CACHELINEALIGN(sizeof(HeapShared)));
}

static Ranges *
ranges_of(HeapShared *shared, int seats, int which)
{
	return (Ranges *) ((char *) ledgers_of(shared) + ledgers_size(seats) +
					   which * MAXALIGN(ranges_size(seats)));
}

Size
heap_work_shared_size(int seats)
{
	return CACHELINEALIGN(sizeof(HeapShared)) + ledgers_size(seats) +
		   2 * MAXALIGN(ranges_size(seats));
}

void
heap_work_init_shared(HeapShared *shared, const Terms *terms)
{
	int seats = terms->seat_count;

	pg_atomic_init_u32(&shared->eager_successes, 0);
	shared->frees_noted_items = false;
	ledgers_init(ledgers_of(shared), seats, &terms->cutoffs);
	ranges_init(ranges_of(shared, seats, 0), seats);
	ranges_init(ranges_of(shared, seats, 1), seats);
}

void
heap_work_attach(HeapWork *heap, HeapShared *shared, Process *process, Relation *indexes)
{
	const Terms *terms = process->terms;

	*heap = (HeapWork){
		.process = process,
		.shared = shared,
		.ledgers = ledgers_of(shared),
		.ledger = ledgers_own(ledgers_of(shared), process->seat),
		.scan_ranges = ranges_of(shared, terms->seat_count, 0),
		.finish_ranges = ranges_of(shared, terms->seat_count, 1),
		.free_space = {.table = process->table,
					   .ignores_slight_changes = process->terms->spares_free_space_map},
		.pages =
			{
				.table = process->table,
				.cutoffs = terms->cutoffs,
				.visibility = GlobalVisTestFor(process->table),
				.index_count = terms->index_count,
				.fates.survives_crash = RelationIsPermanent(process->table),
				.map_buffer = InvalidBuffer,
				.schema_name = process->position.schema_name,
				.indexes = indexes,
				.current_offset = &process->position.offset,
			},
	};
}

/* The map may have to be read or extended, which must not happen under the page's lock. */
void
heap_work_pin_map(HeapWork *heap, BlockNumber block)
{
	Assert(InterruptHoldoffCount == 0);
	visibilitymap_pin(heap->process->table, block, &heap->pages.map_buffer);
}

void
heap_work_release_map(HeapWork *heap)
{
	if (BufferIsValid(heap->pages.map_buffer))
		ReleaseBuffer(heap->pages.map_buffer);
	heap->pages.map_buffer = InvalidBuffer;
}

void
heap_work_count_marking(HeapWork *heap, MapChange map)
{
	Tally *tally = heap->process->tally;

	if ((map.after & ~map.before) == 0)
		return;
	tally->of[NEWLY_VISIBLE_PAGES] += map.before == 0;
	tally->of[NEWLY_FROZEN_PAGES] += (map.after & VISIBILITYMAP_ALL_FROZEN) != 0;
	tally->of[NEWLY_FROZEN_VISIBLE_PAGES] += map.before != 0;
}

void
heap_work_account(HeapWork *heap, BlockNumber block, const PageResult *result)
{
	Tally *tally = heap->process->tally;

	ledger_account(heap->ledger, block, &result->rows);
	heap_work_count_marking(heap, result->map);
	tally->of[REMOVED_TUPLES] += result->rows.removed_tuples;
	tally->of[FROZEN_TUPLES] += result->rows.frozen_tuples;
	tally->of[FROZEN_PAGES] += result->rows.frozen_tuples > 0;
	tally->of[MISSED_TUPLES] += result->missed_tuples;
	tally->of[MISSED_PAGES] += result->missed_tuples > 0;
}

bool
heap_work_has_rounds(const HeapWork *heap)
{
	return heap->process->terms->collects_dead_items &&
		   !failsafe_is_active(&heap->process->failsafe);
}

void
heap_work_release_page(HeapWork *heap, Buffer buffer)
{
	free_space_release_page(&heap->free_space, buffer);
	if (!heap_work_has_rounds(heap))
		free_space_publish_if_due(&heap->free_space);
}

void
heap_work_end_phase(HeapWork *heap)
{
	heap_work_release_map(heap);

	/* The other processes may be busy for a long time yet. */
	if (heap->process->terms->seat_count > 1 && !heap_work_has_rounds(heap))
		free_space_publish(&heap->free_space);
}
