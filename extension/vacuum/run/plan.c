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

#include "engine_facts.h"
#include "vacuum/run/plan.h"

/* Stock's limits on eager freezing, index bypass and truncation. */
#define EAGER_SUCCESS_SHARE 0.2
#define BYPASS_SHARE 0.02
#define TRUNCATE_PAGES 1000
#define TRUNCATE_DIVISOR 16

/* Below this share of the table, the server's estimate keeps reltuples as it was. */
#define NEGLIGIBLE_SHARE 0.02

/* Counting the rows of a cached page takes about a tenth as long as vacuuming it. */
#define COUNTED_PAGES 8192
#define COUNTED_LONG_RUN_PAGES 2048
#define COUNTED_PAGES_PER_READ 4

#define MIN_SAMPLE_PAGES 32
#define MAX_SAMPLE_PAGES 1024
#define SCANNED_PAGES_PER_SAMPLE 32

/* A sample is wrong by more than this many standard errors about once in 400 times. */
#define STANDARD_ERRORS 3

/* A process pins up to a dozen buffers, and most of the pool must stay free for other sessions. */
#define BUFFERS_PER_PROCESS 64

/*
 * A read stream may pin half of a ring, which for a ring of one buffer is none.  In
 * PostgreSQL 17.10 it then returns a page with the data that belongs to another.
 */
#define MIN_RING_BUFFERS 2

#define MIN_SWEEP_CHUNK 16
#define MAX_SWEEP_CHUNK 256
#define CHUNKS_PER_PROCESS 8

/* The sets of blocks may take one part in so many of the memory. */
#define MARKS_MEMORY_DIVISOR 32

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
	plan.has_clean_pages =
		!plan.read_frozen && (table->aggressive ? visible - unfrozen : visible) > 0;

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

/* With more, the processes could pin every buffer, which is an error. */
int
plan_most_workers(int shared_buffers)
{
	return Max(shared_buffers / BUFFERS_PER_PROCESS - 1, 0);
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

/* Long chunks are read in sequence, and short ones let the processes end together. */
BlockNumber
plan_sweep_chunk(BlockNumber index_pages, int processes)
{
	return Max(Min(index_pages / processes / CHUNKS_PER_PROCESS, MAX_SWEEP_CHUNK), MIN_SWEEP_CHUNK);
}

/* One bit for each block, with room for the index to grow by a quarter, if the memory allows. */
uint32
plan_mark_words(BlockNumber index_pages, int processes, Size memory)
{
	uint64 wanted = ((uint64) index_pages + index_pages / 4) / 32 + 1;
	uint64 allowed =
		memory / MARKS_MEMORY_DIVISOR / MARK_SETS_PER_SEAT / processes / sizeof(uint32);

	return (uint32) Max(Min(wanted, allowed), 1);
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
 * "scanned" is the number of pages that our own scan is expected to read.  A small
 * vacuum leaves the long runs alone, unless the last figure is in doubt.
 */
CountPlan
plan_count(BlockNumber pages, BlockNumber in_gaps, BlockNumber in_long_runs, BlockNumber scanned,
		   bool is_in_doubt)
{
	BlockNumber clean = in_gaps + in_long_runs;
	BlockNumber affordable = Max(COUNTED_PAGES, scanned / 2);
	uint64 read = Max(pages - in_long_runs, scanned);
	CountPlan plan = {.counts_gaps = in_gaps > 0};
	BlockNumber sampled;

	if (scanned >= pages)
		return (CountPlan){0};
	if (in_gaps > affordable)
		return (CountPlan){.stride = clean / MAX_SAMPLE_PAGES};
	if (!is_in_doubt && (read <= 1 || (double) read < pages * NEGLIGIBLE_SHARE))
		return plan;

	sampled = Min(Max(read / SCANNED_PAGES_PER_SAMPLE, MIN_SAMPLE_PAGES), MAX_SAMPLE_PAGES);
	if (clean <= affordable &&
		in_long_runs <= Max(COUNTED_LONG_RUN_PAGES, read * COUNTED_PAGES_PER_READ))
		sampled = in_long_runs;
	if (in_long_runs > 0)
		plan.stride = Max(in_long_runs / sampled, 1);
	return plan;
}

typedef struct Bounds
{
	double least;
	double most;
} Bounds;

/*
 * What a sample says of the rows on the pages that it was drawn from.  It may have
 * missed every page of a rare kind, be they empty or full, and cautious bounds allow for that.
 */
static Bounds
bound_rows(BlockNumber pages, const Sample *sample, bool cautious)
{
	double size = (double) sample->pages;
	double unsampled = Max(1 - size / Max(pages, 1), 0);
	double mean = (double) sample->rows / size;
	double variance = Max((double) sample->squared_rows / size - mean * mean, 0);
	double margin = STANDARD_ERRORS * sqrt(variance / size * unsampled);
	double missed_share = cautious ? Min(2 * STANDARD_ERRORS / size, 1) * unsampled : 0;

	return (Bounds){Max(mean - margin - missed_share * mean, 0) * pages,
					(mean + margin + missed_share * (MaxHeapTuplesPerPage - mean)) * pages};
}

/* The slack is for one page that is not full, such as the last. */
static bool
is_within(double rows, Bounds bounds)
{
	return rows >= bounds.least - MaxHeapTuplesPerPage &&
		   rows <= bounds.most + MaxHeapTuplesPerPage;
}

/*
 * The server's counter follows every insert and delete, so it is usually better than a
 * guess.  But it lags, and a crash resets it, so it yields when the sample is against it.
 */
bool
plan_prefers_counter(double counter, double guess, BlockNumber pages, const Sample *sample)
{
	Bounds likely = bound_rows(pages, sample, false);

	if (counter < 0 || !is_within(counter, bound_rows(pages, sample, true)))
		return false;

	/* A bound can fall between two close figures by chance, and then speaks for neither. */
	if (fabs(counter - guess) <= MaxHeapTuplesPerPage)
		return true;
	return is_within(counter, likely) || !is_within(guess, likely);
}

/*
 * The rows on so many pages, of which the sample is a part.  The guess rests on the
 * previous estimate, so its error can grow from one vacuum to the next.  It is moved
 * to the nearest value that the sample allows, and so towards the truth.
 */
double
plan_unseen_rows(double guess, BlockNumber pages, const Sample *sample)
{
	Bounds bounds = bound_rows(pages, sample, true);

	return Min(Max(guess, bounds.least), bounds.most);
}
