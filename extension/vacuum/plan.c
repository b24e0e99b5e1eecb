/*
 * plan.c
 *	  The decisions about a vacuum, as functions without side effects.
 *
 * Where a limit is said to be stock's, users can observe it, so it must not
 * differ.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "port/pg_bitutils.h"

#include "vacuum/engine.h"
#include "vacuum/plan.h"

/* Stock reads through a run of fewer clean pages than this. */
#define STOCK_SKIP_THRESHOLD 32

/* Stock's limits on eager freezing, index bypass and truncation. */
#define EAGER_SUCCESS_SHARE 0.2
#define BYPASS_SHARE 0.02
#define TRUNCATE_PAGES 1000
#define TRUNCATE_DIVISOR 16

/* Below this share of the table, the server's estimate keeps reltuples as it was. */
#define NEGLIGIBLE_SHARE 0.02

#define MIN_SAMPLE_PAGES 32
#define MAX_SAMPLE_PAGES 1000
#define SCANNED_PAGES_PER_SAMPLE 32

/* A lap of this ring takes about as much WAL as a segment, whose end is flushed anyway. */
#define RING_KILOBYTES_PER_PROCESS (16 * 1024)
#define RING_SHARE_DIVISOR 8

/* A read stream pins up to half a ring.  Allowed none, 17.10's mixes up its pages' tags. */
#define MIN_RING_BUFFERS 2

#define MAX_INDEX_LEAD 512

/*
 * Skipping even one unfrozen page forfeits the advance of relfrozenxid, so they
 * are all read if they are few beside the work.  An old table is worth as much
 * reading as stock might do.
 */
static bool
worth_reading_unfrozen(const TableFacts *table, BlockNumber changed, BlockNumber unfrozen)
{
	if (unfrozen < STOCK_SKIP_THRESHOLD || unfrozen <= changed / 4)
		return true;
	return table->old && unfrozen / STOCK_SKIP_THRESHOLD <= changed;
}

static BlockNumber
sample_interval(BlockNumber pages, BlockNumber scanned)
{
	BlockNumber skipped = pages - scanned;
	BlockNumber wanted = scanned / SCANNED_PAGES_PER_SAMPLE;

	if (skipped == 0 || scanned <= 1 || scanned < pages * NEGLIGIBLE_SHARE)
		return 0;
	wanted = Min(Max(wanted, MIN_SAMPLE_PAGES), MAX_SAMPLE_PAGES);
	return Max(skipped / wanted, 1);
}

ScanPlan
plan_scan(const TableFacts *table)
{
	BlockNumber visible = Min(table->visible_pages, table->pages);
	BlockNumber unfrozen = visible - Min(table->frozen_pages, visible);
	BlockNumber changed = table->pages - visible;
	ScanPlan plan = {0};

	plan.read_frozen = table->skipping_disabled;
	plan.read_unfrozen = table->aggressive || worth_reading_unfrozen(table, changed, unfrozen);

	if (plan.read_frozen)
		plan.expected_pages = table->pages;
	else
		plan.expected_pages = changed + (plan.read_unfrozen ? unfrozen : 0);
	plan.sample_interval = sample_interval(table->pages, plan.expected_pages);

	if (!plan.read_unfrozen && table->freezable && table->eager_failure_rate > 0 &&
		table->pages >= 2 * EAGER_REGION_BLOCKS)
	{
		plan.eager_successes = (BlockNumber) (unfrozen * EAGER_SUCCESS_SHARE);
		plan.eager_failures = (BlockNumber) (EAGER_REGION_BLOCKS * table->eager_failure_rate);
		plan.expected_pages += plan.eager_successes;
	}
	return plan;
}

/*
 * One worker at the threshold, and one more each time that the work grows
 * fourfold.  Processes beyond the processors only get in each other's way.
 */
int
plan_heap_workers(BlockNumber pages, BlockNumber threshold, int processors)
{
	int workers = 1 + pg_leftmost_one_pos32(Max(pages / Max(threshold, 1), 1)) / 2;

	return pages < threshold ? 0 : Min(workers, Max(processors - 1, 1));
}

/* The ring of each process.  They share what the server allows one ring. */
int
plan_ring_kilobytes(int limit_kilobytes, int processes, int shared_buffers)
{
	int64 block_kilobytes = BLCKSZ / 1024;
	int64 total = limit_kilobytes;

	if (limit_kilobytes == 0)
		return 0;
	if (limit_kilobytes == RING_AUTOMATIC)
		total = (int64) RING_KILOBYTES_PER_PROCESS * processes;
	total = Min(total, shared_buffers / RING_SHARE_DIVISOR * block_kilobytes);
	return (int) (Max(total / processes / block_kilobytes, MIN_RING_BUFFERS) * block_kilobytes);
}

/* How far an assistant reads ahead in an index: its ring must keep a block until it is done. */
BlockNumber
plan_index_lead(int ring_buffers)
{
	return ring_buffers > 0 ? Min(ring_buffers * 2 / 5, MAX_INDEX_LEAD) : MAX_INDEX_LEAD;
}

/*
 * The longest gap that is cheaper to read from disk than to skip.  The planner's
 * ratio assumes that most random reads are cached, and these are not.
 */
BlockNumber
plan_bridged_gap(double random_page_cost, double sequential_page_cost)
{
	if (4 * random_page_cost >= STOCK_SKIP_THRESHOLD * sequential_page_cost)
		return STOCK_SKIP_THRESHOLD;
	return (BlockNumber) (4 * random_page_cost / sequential_page_cost);
}

/* Are there too few dead items to be worth a scan of every index? */
bool
plan_bypass_indexes(BlockNumber pages_with_dead_items, BlockNumber table_pages)
{
	return pages_with_dead_items < (BlockNumber) (table_pages * BYPASS_SHARE);
}

/* The shortest empty tail that is worth an exclusive lock. */
BlockNumber
plan_shortest_truncation(BlockNumber table_pages)
{
	return Max(Min(TRUNCATE_PAGES, table_pages / TRUNCATE_DIVISOR), 1);
}

/*
 * The rows on the pages that were skipped.  The guess rests on the previous
 * estimate, so its error can grow from one vacuum to the next.  It stands only
 * within two standard errors of the sample, which owes nothing to the past.
 */
double
plan_skipped_rows(double guess, BlockNumber skipped_pages, const Sample *sample)
{
	double size = (double) sample->pages;
	double unseen = 1 - size / Max(skipped_pages, 1);
	double mean;
	double variance;
	double margin;

	if (sample->pages == 0)
		return guess;

	mean = (double) sample->rows / size;
	variance = Max((double) sample->squared_rows / size - mean * mean, 0);
	margin = 2 * sqrt(variance / size * unseen);

	/*
	 * If the sample is far below the guess, the rows may sit on a few full pages
	 * that it missed.  It rules out only those that make up over 3/n of all.
	 */
	if (guess > 2 * mean * skipped_pages)
		margin += 3 / size * MaxHeapTuplesPerPage * unseen;
	return Min(Max(guess, (mean - margin) * skipped_pages), (mean + margin) * skipped_pages);
}
