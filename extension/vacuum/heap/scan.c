/*
 * scan.c
 *	  The first phase: visits every page that cannot be skipped.
 *
 * A page with nothing for the indexes to forget is finished here.  Any other is
 * noted in the dead items: untouched if the vacuum writes once, else pruned.
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"

#include "observer.h"
#include "vacuum/page/page.h"
#include "vacuum/heap/reader.h"
#include "vacuum/heap/scan.h"
#include "vacuum/page/survey.h"
#include "vacuum/page/visibility.h"

/* Why a page is read. */
typedef enum Purpose
{
	PURPOSE_NONE,
	PURPOSE_VACUUM,
	PURPOSE_ADVANCE, /* it could be skipped, but relfrozenxid could then not advance */
	PURPOSE_EAGER	 /* it could be skipped, but may be worth freezing */
} Purpose;

typedef struct Scan
{
	PageSource source;
	HeapWork *heap;
	Range batch;
	Buffer lookahead_map_buffer;
	DeadItemsWriter writer;

	/* Regions start at a random block, so that successive vacuums try different pages. */
	BlockNumber eager_shift;
	BlockNumber eager_region;
	BlockNumber eager_failures;
} Scan;

/* Choosing pages */

static bool
may_scan_eagerly(Scan *scan, BlockNumber block)
{
	const ScanPlan *plan = &scan->source.process->terms->scan;
	BlockNumber region = (block - scan->eager_shift) / EAGER_REGION_BLOCKS;

	if (pg_atomic_read_u32(&scan->heap->shared->eager_successes) >= plan->eager_successes)
		return false;
	if (region != scan->eager_region)
	{
		scan->eager_region = region;
		scan->eager_failures = 0;
	}
	return scan->eager_failures < plan->eager_failures;
}

/*
 * The map may change as we look.  A bit that is cleared afterwards stands for a
 * change made after the cutoffs were taken, which this vacuum need not see.
 */
static inline Purpose
choose(Scan *scan, BlockNumber block, bool *is_frozen)
{
	Process *process = scan->source.process;
	const ScanPlan *plan = &process->terms->scan;
	uint8 bits = visibilitymap_get_status(process->table, block, &scan->lookahead_map_buffer);

	/* The last page shows whether truncation is worth an exclusive lock. */
	if (!(bits & VISIBILITYMAP_ALL_VISIBLE) || block == process->terms->table_pages - 1)
		return PURPOSE_VACUUM;

	*is_frozen = (bits & VISIBILITYMAP_ALL_FROZEN) != 0;
	if (*is_frozen ? plan->read_frozen : plan->read_unfrozen)
		return process->terms->aggressive ? PURPOSE_VACUUM : PURPOSE_ADVANCE;
	if (!*is_frozen && plan->eager_successes > 0 && may_scan_eagerly(scan, block))
		return PURPOSE_EAGER;
	return PURPOSE_NONE;
}

static inline void
count_skipped(HeapWork *heap, BlockNumber pages, bool are_frozen)
{
	ledger_skip(heap->ledger, pages, are_frozen);
	heap->process->tally->of[SKIPPED_PAGES] += pages;
}

/* Having skipped a page, skips those after it that have the same bits, many at a time. */
static void
skip_alike(Scan *scan, bool is_frozen)
{
	Process *process = scan->source.process;
	const ScanPlan *plan = &process->terms->scan;
	BlockNumber next = scan->batch.next;
	BlockNumber most = Min(scan->batch.end, process->terms->table_pages - 1) - next;
	BlockNumber run;

	if (!is_frozen && plan->eager_successes > 0)
		return;

	run = visibility_run(process->table, next, most, is_frozen, &scan->lookahead_map_buffer);
	scan->batch.next += run;
	count_skipped(scan->heap, run, is_frozen);
}

static BlockNumber
next_block(PageSource *source, uint32 *tag)
{
	Scan *scan = (Scan *) source;
	Process *process = source->process;

	while (scan->batch.next < scan->batch.end ||
		   ranges_claim(scan->heap->scan_ranges, process->seat, &scan->batch))
	{
		bool is_frozen = false;
		Purpose purpose = choose(scan, scan->batch.next, &is_frozen);

		if (purpose == PURPOSE_NONE)
			count_skipped(scan->heap, 1, is_frozen);
		else if (process->terms->collects_dead_items &&
				 !dead_items_promise(process->dead_items, &scan->writer))
			return InvalidBlockNumber;

		*tag = purpose;
		if (purpose != PURPOSE_NONE)
			return scan->batch.next++;
		scan->batch.next++;
		skip_alike(scan, is_frozen);
	}
	source->is_exhausted = true;
	return InvalidBlockNumber;
}

/* Visiting pages */

static void
count_rows(Tally *tally, int live, int recently_dead)
{
	tally->of[LIVE_TUPLES] += live;
	tally->of[RECENTLY_DEAD_TUPLES] += recently_dead;
}

/* Leaves the page for the last phase, if it has dead items and the survey is sure of them. */
static bool
try_to_defer(HeapWork *heap, Buffer buffer, NotedPage *noted)
{
	Process *process = heap->process;
	Page page = BufferGetPage(buffer);
	Survey survey = {
		.fates = &heap->pages.fates,
		.oldest_xmin = process->terms->cutoffs.OldestXmin,
		.current_offset = &process->position.offset,
		.conflict_xid = heap->ledger->conflict_xid,
	};

	Assert(compat_buffer_is_locked(buffer));
	if (!process->terms->write_once || !heap_work_has_rounds(heap) || PageIsAllVisible(page) ||
		!survey_page(&survey, page, &noted->offsets))
		return false;

	heap->ledger->conflict_xid = survey.conflict_xid;
	process->tally->of[DEFERRED_PAGES]++;

	/* Rows are counted now, since an update may later move one to a page that has been scanned. */
	count_rows(process->tally, survey.live_tuples, survey.recently_dead_tuples);
	return true;
}

/* Returns with the buffer locked: for cleanup if true, and otherwise shared. */
static bool
lock_page(HeapWork *heap, Buffer buffer)
{
	bool for_cleanup = ConditionalLockBufferForCleanup(buffer);

	if (!for_cleanup)
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
	page_check(buffer);
	if (for_cleanup)
		return true;
	if (!heap->process->terms->aggressive || !page_must_be_frozen(&heap->pages, buffer))
		return false;

	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	LockBufferForCleanup(buffer);
	return true;
}

static void
count_eager_page(Scan *scan, MapChange map)
{
	if (map.after & ~map.before & VISIBILITYMAP_ALL_FROZEN)
		pg_atomic_fetch_add_u32(&scan->heap->shared->eager_successes, 1);
	else
		scan->eager_failures++;
}

/* Prunes the page if it can, enters it in the ledger, and lists its dead items. */
static void
account_for_page(Scan *scan, Buffer buffer, bool may_prune, bool is_eager, NotedPage *noted)
{
	HeapWork *heap = scan->heap;
	PageResult result;

	if (may_prune)
		page_prune(&heap->pages, buffer, NULL, &result);
	else
		page_pass_over(&heap->pages, buffer, &result);
	if (may_prune && is_eager)
		count_eager_page(scan, result.map);

	heap_work_account(heap, noted->block, &result);
	count_rows(heap->process->tally, result.rows.live_tuples, result.rows.recently_dead_tuples);
	noted->offsets.count = result.dead.count;
	memcpy(noted->offsets.items, result.dead.items, result.dead.count * sizeof(OffsetNumber));
}

static void
vacuum_page(Scan *scan, Buffer buffer, bool is_eager)
{
	HeapWork *heap = scan->heap;
	Tally *tally = heap->process->tally;
	bool may_prune;
	NotedPage noted;

	noted.block = BufferGetBlockNumber(buffer);
	heap_work_pin_map(heap, noted.block);
	may_prune = lock_page(heap, buffer);
	noted.deferred = may_prune && try_to_defer(heap, buffer, &noted);
	if (!noted.deferred)
		account_for_page(scan, buffer, may_prune, is_eager, &noted);

	Assert(!noted.deferred || (noted.offsets.count > 0 && heap_work_has_rounds(heap)));
	if (noted.offsets.count > 0 && heap_work_has_rounds(heap))
	{
		UnlockReleaseBuffer(buffer);
		dead_items_add(heap->process->dead_items, &scan->writer, &noted);
	}
	else
		heap_work_release_page(heap, buffer);

	tally->of[SCANNED_PAGES]++;
	tally->of[EAGER_PAGES] += is_eager;
	tally->of[DEAD_ITEMS] += noted.offsets.count;
	tally->of[DEAD_ITEM_PAGES] += noted.offsets.count > 0;
}

static void
visit(PageSource *source, Buffer buffer, uint32 purpose)
{
	Scan *scan = (Scan *) source;
	Tally *tally = source->process->tally;
	BlockNumber block = BufferGetBlockNumber(buffer);
	int64 live_before = tally->of[LIVE_TUPLES];

	vacuum_page(scan, buffer, purpose == PURPOSE_EAGER);
	if (purpose != PURPOSE_VACUUM)
	{
		tally->of[SCANNED_CLEAN_PAGES]++;
		tally->of[LIVE_TUPLES_ON_CLEAN_PAGES] += tally->of[LIVE_TUPLES] - live_before;
	}
	if (source->process->terms->collects_dead_items)
		scan->writer.promised_pages--;
	observe("scanned", block);
}

void
scan_begin(HeapWork *heap)
{
	Assert(process_is_leader(heap->process));
	ranges_start(heap->scan_ranges, heap->process->terms->table_pages);
}

bool
scan_is_complete(const HeapWork *heap)
{
	return !ranges_remain(heap->scan_ranges);
}

void
scan_work(HeapWork *heap)
{
	Process *process = heap->process;
	Scan scan = {
		.source = {next_block, visit, process},
		.heap = heap,
		.lookahead_map_buffer = InvalidBuffer,
		.eager_shift = pg_prng_uint32(&pg_global_prng_state) % EAGER_REGION_BLOCKS,
	};

	Assert(process->position.phase == PHASE_SCAN);
	reader_run(&scan.source);

	ranges_put_back(heap->scan_ranges, process->seat, &scan.batch);
	dead_items_return_credit(process->dead_items, &scan.writer);
	if (BufferIsValid(scan.lookahead_map_buffer))
		ReleaseBuffer(scan.lookahead_map_buffer);
	heap_work_end_phase(heap);
}
