/*
 * plan.h
 *	  The decisions about a vacuum, as functions without side effects.
 */
#ifndef UPKEEP_PLAN_H
#define UPKEEP_PLAN_H

#include "storage/block.h"

/* Eager freezing tolerates a number of failures in each region of this many blocks. */
#define EAGER_REGION_BLOCKS 4096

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
	bool read_frozen;	/* read pages that are all-frozen */
	bool read_unfrozen; /* read pages that are all-visible but not all-frozen */
	BlockNumber expected_pages;
	BlockNumber eager_successes; /* in the whole table; 0 turns eager freezing off */
	BlockNumber eager_failures;	 /* in each region */
	BlockNumber sample_interval; /* count the rows of every n-th skipped page; 0 for none */
} ScanPlan;

/* Live rows on the sampled pages. */
typedef struct Sample
{
	int64 pages;
	int64 rows;
	int64 squared_rows;
} Sample;

extern ScanPlan plan_scan(const TableFacts *table);
extern int plan_heap_workers(BlockNumber pages, BlockNumber threshold, int processors);
extern int plan_ring_kilobytes(int limit_kilobytes, int processes, int shared_buffers);
extern BlockNumber plan_index_lead(int ring_buffers);
extern BlockNumber plan_bridged_gap(double random_page_cost, double sequential_page_cost);
extern bool plan_bypass_indexes(BlockNumber pages_with_dead_items, BlockNumber table_pages);
extern BlockNumber plan_shortest_truncation(BlockNumber table_pages);
extern double plan_skipped_rows(double guess, BlockNumber skipped_pages, const Sample *sample);

#endif
