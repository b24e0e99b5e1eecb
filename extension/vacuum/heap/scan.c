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
#include "vacuum/run/ranges.h"
#include "vacuum/heap/reader.h"
#include "vacuum/heap/scan.h"
#include "vacuum/page/survey.h"
#include "vacuum/page/visibility.h"

/* Why a page is read. */
typedef enum Purpose
{
	PURPOSE_NONE,
	PURPOSE_VACUUM,
	PURPOSE_HORIZON, /* it could be skipped, but relfrozenxid could then not advance */
	PURPOSE_EAGER	 /* it could be skipped, but may be worth freezing */
} Purpose;

typedef struct Scan
{
	PageSource source;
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
	VacuumShared *shared = scan->source.vacuum->shared;
	BlockNumber region = (block - scan->eager_shift) / EAGER_REGION_BLOCKS;

	if (pg_atomic_read_u32(&shared->eager_successes) >= shared->plan.eager_successes)
		return false;
	if (region != scan->eager_region)
	{
		scan->eager_region = region;
		scan->eager_failures = 0;
	}
	return scan->eager_failures < shared->plan.eager_failures;
}

/*
 * The map may change as we look.  A bit that is cleared afterwards stands for a
 * change made after the cutoffs were taken, which this vacuum need not see.
 */
static inline Purpose
choose(Scan *scan, BlockNumber block, bool *is_frozen)
{
	Vacuum *vacuum = scan->source.vacuum;
	const ScanPlan *plan = &vacuum->shared->plan;
	uint8 bits = visibilitymap_get_status(vacuum->table, block, &scan->lookahead_map_buffer);

	/* The last page shows whether truncation is worth an exclusive lock. */
	if (!(bits & VISIBILITYMAP_ALL_VISIBLE) || block == vacuum->shared->table_pages - 1)
		return PURPOSE_VACUUM;

	*is_frozen = (bits & VISIBILITYMAP_ALL_FROZEN) != 0;
	if (*is_frozen ? plan->read_frozen : plan->read_unfrozen)
		return vacuum->shared->aggressive ? PURPOSE_VACUUM : PURPOSE_HORIZON;
	if (!*is_frozen && plan->eager_successes > 0 && may_scan_eagerly(scan, block))
		return PURPOSE_EAGER;
	return PURPOSE_NONE;
}

static inline void
count_skipped(Vacuum *vacuum, BlockNumber pages, bool are_frozen)
{
	vacuum->tally->skipped_pages += pages;
	vacuum->tally->skipped_unfrozen_pages += are_frozen ? 0 : pages;
}

/* Having skipped a page, skips those after it that have the same bits, many at a time. */
static void
skip_alike(Scan *scan, bool is_frozen)
{
	Vacuum *vacuum = scan->source.vacuum;
	const ScanPlan *plan = &vacuum->shared->plan;
	BlockNumber next = scan->batch.next;
	BlockNumber most = Min(scan->batch.end, vacuum->shared->table_pages - 1) - next;
	BlockNumber run;

	if (!is_frozen && plan->eager_successes > 0)
		return;

	run = visibility_run(vacuum->table, next, most, is_frozen, &scan->lookahead_map_buffer);
	scan->batch.next += run;
	count_skipped(vacuum, run, is_frozen);
}

static BlockNumber
next_block(PageSource *source, uint32 *tag)
{
	Scan *scan = (Scan *) source;
	Vacuum *vacuum = source->vacuum;

	while (scan->batch.next < scan->batch.end || ranges_claim(vacuum, &scan->batch))
	{
		bool is_frozen = false;
		Purpose purpose = choose(scan, scan->batch.next, &is_frozen);

		if (purpose == PURPOSE_NONE)
			count_skipped(vacuum, 1, is_frozen);
		else if (vacuum->shared->collects_dead_items &&
				 !dead_items_promise(vacuum->dead_items, &scan->writer))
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
count_rows(Tally *tally, RowCounts rows)
{
	tally->live_tuples += rows.live;
	tally->recently_dead_tuples += rows.recently_dead;
}

/* Leaves the page for the last phase, if it has dead items and the survey is sure of them. */
static bool
try_to_defer(Vacuum *vacuum, Page page, NotedPage *noted)
{
	Survey survey = {
		.fates = &vacuum->fates,
		.oldest_xmin = vacuum->shared->cutoffs.OldestXmin,
		.current_offset = &vacuum->offset,
		.conflict_horizon = vacuum->tally->conflict_horizon,
	};

	if (!vacuum->shared->write_once || VacuumFailsafeActive || PageIsAllVisible(page) ||
		!survey_page(&survey, page, &noted->offsets))
		return false;

	vacuum->tally->conflict_horizon = survey.conflict_horizon;
	vacuum->tally->deferred_pages++;

	/* By the last phase an update may have moved a row to a page that was scanned before. */
	count_rows(vacuum->tally, (RowCounts){survey.live_tuples, survey.recently_dead_tuples});
	noted->deferred = true;
	return true;
}

/* Returns with the buffer locked: for cleanup if true, shared if the page had to be passed over. */
static bool
lock_or_pass_over(Vacuum *vacuum, Buffer buffer, Offsets *dead)
{
	bool for_cleanup = ConditionalLockBufferForCleanup(buffer);

	if (!for_cleanup)
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
	page_check(buffer);
	if (for_cleanup)
		return true;

	if (!vacuum->shared->aggressive || !page_must_be_frozen(vacuum, buffer))
	{
		count_rows(vacuum->tally, page_pass_over(vacuum, buffer, dead));
		return false;
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	LockBufferForCleanup(buffer);
	return true;
}

static void
count_eager_page(Scan *scan, bool became_frozen)
{
	Vacuum *vacuum = scan->source.vacuum;

	if (became_frozen)
		pg_atomic_fetch_add_u32(&vacuum->shared->eager_successes, 1);
	else
		scan->eager_failures++;
}

static void
vacuum_page(Scan *scan, Buffer buffer, bool is_eager)
{
	Vacuum *vacuum = scan->source.vacuum;
	Tally *tally = vacuum->tally;
	int64 frozen_before = tally->newly_frozen_pages;
	bool comes_back;
	NotedPage noted;

	noted.block = vacuum->block;
	noted.deferred = false;
	visibilitymap_pin(vacuum->table, noted.block, &vacuum->map_buffer);

	if (lock_or_pass_over(vacuum, buffer, &noted.offsets) &&
		!try_to_defer(vacuum, BufferGetPage(buffer), &noted))
	{
		count_rows(tally, page_prune(vacuum, buffer, NULL, &noted.offsets));
		if (is_eager)
			count_eager_page(scan, tally->newly_frozen_pages > frozen_before);
	}

	comes_back =
		noted.offsets.count > 0 && vacuum->shared->collects_dead_items && !VacuumFailsafeActive;
	if (comes_back)
	{
		UnlockReleaseBuffer(buffer);
		dead_items_add(vacuum->dead_items, &scan->writer, &noted);
	}
	else
		page_release(vacuum, buffer);

	tally->scanned_pages++;
	tally->eager_pages += is_eager;
	tally->dead_items += noted.offsets.count;
	tally->dead_item_pages += noted.offsets.count > 0;
}

static void
visit(PageSource *source, Buffer buffer, uint32 purpose)
{
	Scan *scan = (Scan *) source;
	Vacuum *vacuum = source->vacuum;
	Tally *tally = vacuum->tally;
	int64 live_before = tally->live_tuples;

	vacuum_page(scan, buffer, purpose == PURPOSE_EAGER);
	if (purpose != PURPOSE_VACUUM)
	{
		tally->scanned_clean_pages++;
		tally->live_tuples_on_clean_pages += tally->live_tuples - live_before;
	}
	if (vacuum->shared->collects_dead_items)
		scan->writer.promised_pages--;
	observe("scanned", vacuum->block);
}

/* Returns when no block is left, or no room for dead items. */
void
scan_work(Vacuum *vacuum)
{
	Scan scan = {
		.source = {next_block, visit, vacuum},
		.lookahead_map_buffer = InvalidBuffer,
		.eager_shift = pg_prng_uint32(&pg_global_prng_state) % EAGER_REGION_BLOCKS,
	};

	reader_run(&scan.source);

	ranges_put_back(vacuum, &scan.batch);
	dead_items_return_credit(vacuum->dead_items, &scan.writer);
	if (BufferIsValid(scan.lookahead_map_buffer))
		ReleaseBuffer(scan.lookahead_map_buffer);
}
