/*
 * estimate.c
 *	  How many live rows the table has, although the scan skips pages.
 *
 * A page is "clean" if the visibility map lets stock skip it.  Stock skips only
 * long runs of them.  It reads through the short ones, the "gaps", so its figure
 * rests on more pages than our scan sees.  We therefore count the rows of the
 * gaps separately, which costs far less than vacuuming them, and give the
 * server's formula the very numbers that stock would give it.
 *
 * That formula drifts towards the density of the pages that change most often.
 * So the long runs are counted too if that is cheap, and the result is exact.
 * Otherwise they are sampled, and stock's figure is moved only as far as the
 * sample shows it to be wrong.
 *
 * Only where the gaps are too many to count does the figure rest on a sample.
 */
#include "postgres.h"

#include <math.h>

#include "access/visibilitymap.h"
#include "access/xact.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "vacuum/run/attempt.h"
#include "vacuum/run/ranges.h"
#include "vacuum/heap/estimate.h"
#include "vacuum/heap/reader.h"
#include "vacuum/page/visibility.h"

#define DOUBTFUL_SHARE 0.01

/* Picks one page at random from each stride, since a fixed step could match a pattern. */
typedef struct Picker
{
	Sample *sample;
	BlockNumber stride; /* 0 picks none */
	uint64 passed;
	uint64 next;
} Picker;

typedef struct Count
{
	PageSource source;
	CleanPages *clean;
	Buffer map_buffer;
	Range run;
	bool run_is_gap;
	Picker pickers[2]; /* indexed by run_is_gap */
} Count;

/* Moves to the next run of clean pages.  The last page is never clean. */
static bool
find_run(Count *count)
{
	Process *process = count->source.process;
	uint8 clean = process->terms->aggressive ? VISIBILITYMAP_ALL_FROZEN : VISIBILITYMAP_ALL_VISIBLE;
	BlockNumber last = process->terms->table_pages - 1;
	BlockNumber block = count->run.end;

	count->run.next = block;
	while (block < last)
	{
		uint8 bits = visibilitymap_get_status(process->table, block, &count->map_buffer);

		CHECK_FOR_INTERRUPTS();
		if (bits & clean)
			block += Max(visibility_run(process->table, block, last - block,
										(bits & VISIBILITYMAP_ALL_FROZEN) != 0, &count->map_buffer),
						 1);
		else if (block > count->run.next)
			break;
		else
			count->run.next = ++block;
	}
	count->run.end = block;
	count->run_is_gap = block - count->run.next < STOCK_SKIP_THRESHOLD;
	return block > count->run.next;
}

static void
release_map(Count *count)
{
	if (BufferIsValid(count->map_buffer))
		ReleaseBuffer(count->map_buffer);
}

static void
measure_runs(Process *process, CleanPages *clean)
{
	Count count = {.source.process = process};

	while (find_run(&count))
		*(count.run_is_gap ? &clean->in_gaps : &clean->in_long_runs) +=
			count.run.end - count.run.next;
	release_map(&count);
}

static void
pick_in_stride(Picker *picker, uint64 number)
{
	if (picker->stride == 0)
		picker->next = PG_UINT64_MAX;
	else
		picker->next = number * picker->stride +
					   pg_prng_uint64_range(&pg_global_prng_state, 0, picker->stride - 1);
}

static BlockNumber
next_block(PageSource *source, uint32 *is_gap)
{
	Count *count = (Count *) source;

	while (count->run.next < count->run.end || find_run(count))
	{
		Picker *picker = &count->pickers[count->run_is_gap];
		uint64 ahead = Min(picker->next - picker->passed, count->run.end - count->run.next);

		picker->passed += ahead;
		count->run.next += ahead;
		if (count->run.next < count->run.end)
		{
			pick_in_stride(picker, picker->passed++ / picker->stride + 1);
			*is_gap = count->run_is_gap;
			return count->run.next++;
		}
	}
	source->is_exhausted = true;
	return InvalidBlockNumber;
}

/* On an all-visible page every tuple is live. */
static void
visit(PageSource *source, Buffer buffer, uint32 is_gap)
{
	Sample *sample = ((Count *) source)->pickers[is_gap].sample;
	Page page = BufferGetPage(buffer);
	int64 rows = 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
		rows += ItemIdIsNormal(PageGetItemId(page, offset));
	UnlockReleaseBuffer(buffer);

	sample->pages++;
	sample->rows += rows;
	sample->squared_rows += rows * rows;
}

static void
count_rows(void *argument)
{
	Count *count = argument;
	CleanPages *clean = count->clean;

	count->pickers[false] = (Picker){.sample = &clean->others, .stride = clean->plan.stride};
	count->pickers[true] = clean->plan.counts_gaps ? (Picker){.sample = &clean->gaps, .stride = 1} :
													 count->pickers[false];
	pick_in_stride(&count->pickers[false], 0);
	pick_in_stride(&count->pickers[true], 0);
	reader_run(&count->source);
	release_map(count);
}

static bool
is_unreadable_page(int sqlstate)
{
	return sqlstate == ERRCODE_DATA_CORRUPTED || sqlstate == ERRCODE_IO_ERROR;
}

/* The server's running count of live rows, or -1 if it may have been reset. */
static double
counted_by_server(Relation table)
{
	const PgStat_StatTabEntry *counters = pgstat_fetch_stat_tabentry(RelationGetRelid(table));

	return counters != NULL && counters->live_tuples > 0 ? (double) counters->live_tuples : -1;
}

/* Has the number of rows changed in a way that the table's size does not show? */
static bool
last_figure_is_in_doubt(Relation table, BlockNumber pages)
{
	double counted = counted_by_server(table);
	double expected = (double) table->rd_rel->reltuples * pages / Max(table->rd_rel->relpages, 1);

	return counted >= 0 && fabs(counted - expected) > counted * DOUBTFUL_SHARE;
}

void
estimate_count_clean_pages(Process *process, CleanPages *clean)
{
	const ScanPlan *scan = &process->terms->scan;
	BlockNumber pages = process->terms->table_pages;
	Count count = {.source = {next_block, visit, process}, .clean = clean};

	Assert(process_is_leader(process) && !IsInParallelMode());
	if (!scan->has_clean_pages)
		return;
	measure_runs(process, clean);
	clean->plan = plan_count(pages, clean->in_gaps, clean->in_long_runs, scan->expected_pages,
							 last_figure_is_in_doubt(process->table, pages));

	/* Stock leaves the long runs alone, so it would not zero a damaged page in them. */
	if (zero_damaged_pages && clean->in_long_runs > 0)
		clean->plan.stride = 0;
	if (!clean->plan.counts_gaps && clean->plan.stride == 0)
		return;

	/* Stock would not fail on such a page either, and an estimate is not worth a failed vacuum. */
	if (!attempt(count_rows, &count, is_unreadable_page))
	{
		clean->plan = (CountPlan){0};
		clean->gaps = clean->others = (Sample){0};
		progress_resume(process->progress);
	}
}

double
estimate_live_rows(const Process *process, const CleanPages *clean)
{
	Tally total = tallies_total(process->tallies);
	const Sample *others = &clean->others;
	BlockNumber pages = process->terms->table_pages;
	BlockNumber unseen = (BlockNumber) (total.of[SKIPPED_PAGES] + total.of[SCANNED_CLEAN_PAGES]);
	double seen = (double) (total.of[LIVE_TUPLES] - total.of[LIVE_TUPLES_ON_CLEAN_PAGES]);
	double guess;

	/*
	 * A page that has changed since the count was scanned as well, and must not count twice.
	 * Others may have become clean since, by an early pass or on 19 by a query.  The count
	 * says nothing of those, so they are left to the server's formula.
	 */
	double still_clean = Min((double) unseen / Max(clean->in_gaps + clean->in_long_runs, 1), 1);

	if (total.of[SKIPPED_PAGES] == 0)
		return (double) total.of[LIVE_TUPLES];

	if (clean->gaps.pages > 0)
	{
		seen += rint((double) clean->gaps.rows * still_clean * clean->in_gaps /
					 (double) clean->gaps.pages);
		unseen -= (BlockNumber) rint(clean->in_gaps * still_clean);
	}
	guess = vac_estimate_reltuples(process->table, pages, pages - unseen, seen);
	if (others->pages == 0)
		return guess;

	if (!clean->plan.counts_gaps && clean->in_gaps > 0)
	{
		double counted = counted_by_server(process->table);

		if (plan_prefers_counter(counted - seen, guess - seen, unseen, others))
			guess = counted;
	}
	return seen + rint(plan_unseen_rows(guess - seen, unseen, others));
}

bool
estimate_stock_skips_pages(const CleanPages *clean)
{
	return clean->in_long_runs > 0;
}

bool
estimate_sampled_gaps(const Process *process, const CleanPages *clean)
{
	return clean->in_gaps > 0 && !clean->plan.counts_gaps &&
		   tallies_total(process->tallies).of[SKIPPED_PAGES] > 0;
}

int64
estimate_pages_read(const CleanPages *clean)
{
	return clean->gaps.pages + clean->others.pages;
}
