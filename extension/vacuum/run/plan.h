/*
 * plan.h
 *	  The decisions about a vacuum, as functions without side effects.
 */
#ifndef UPKEEP_PLAN_H
#define UPKEEP_PLAN_H

#include "storage/block.h"

/* As a ring's size, this leaves the choice to plan_ring_kilobytes(). */
#define RING_AUTOMATIC (-1)

/* Stock reads through a run of fewer clean pages than this. */
#define STOCK_SKIP_THRESHOLD 32

/* Eager freezing tolerates a number of failures in each region of this many blocks. */
#define EAGER_REGION_BLOCKS 4096

/* A process that owns a B-tree keeps this many sets of its blocks, in words of 32 bits. */
#define MARK_SETS_PER_SEAT 2

typedef struct TableFacts
{
	BlockNumber pages;
	BlockNumber visible_pages; /* according to the visibility map */
	BlockNumber frozen_pages;
	bool aggressive;
	bool skipping_disabled;
	bool old;		/* most of the way to an aggressive vacuum */
	bool freezable; /* some XID or multixact may be past its freeze limit */
	double eager_failure_rate;
} TableFacts;

typedef struct ScanPlan
{
	bool read_frozen;	  /* read pages that are all-frozen */
	bool read_unfrozen;	  /* read pages that are all-visible but not all-frozen */
	bool has_clean_pages; /* stock might skip some */
	BlockNumber expected_pages;
	BlockNumber eager_successes; /* in the whole table; 0 turns eager freezing off */
	BlockNumber eager_failures;	 /* in each region */
} ScanPlan;

/* On which clean pages the rows are counted.  See estimate.c. */
typedef struct CountPlan
{
	bool counts_gaps;	/* on all that stock would read */
	BlockNumber stride; /* on one in so many of the others; 0 for none */
} CountPlan;

/* Live rows on the sampled pages. */
typedef struct Sample
{
	int64 pages;
	int64 rows;
	int64 squared_rows;
} Sample;

extern ScanPlan plan_scan(const TableFacts *table);
extern int plan_heap_workers(BlockNumber pages, BlockNumber threshold, int processors);
extern int plan_most_workers(int shared_buffers);
extern int plan_ring_kilobytes(int limit_kilobytes, int processes, int shared_buffers);
extern BlockNumber plan_sweep_chunk(BlockNumber index_pages, int processes);
extern uint32 plan_mark_words(BlockNumber index_pages, int processes, Size memory);
extern BlockNumber plan_bridged_gap(double random_page_cost, double sequential_page_cost);
extern bool plan_bypass_indexes(BlockNumber pages_with_dead_items, BlockNumber table_pages);
extern BlockNumber plan_shortest_truncation(BlockNumber table_pages);
extern CountPlan plan_count(BlockNumber pages, BlockNumber in_gaps, BlockNumber in_long_runs,
							BlockNumber scanned, bool is_in_doubt);
extern bool plan_prefers_counter(double counter, double guess, BlockNumber pages,
								 const Sample *sample);
extern double plan_unseen_rows(double guess, BlockNumber pages, const Sample *sample);

#endif
