/*
 * tally.h
 *	  Counts what each process has done, for reports and statistics.
 */
#ifndef UPKEEP_TALLY_H
#define UPKEEP_TALLY_H

typedef enum TallyKind
{
	SKIPPED_PAGES,
	SCANNED_PAGES,
	SCANNED_CLEAN_PAGES, /* those of them that stock may skip */
	BRIDGED_PAGES,
	DEFERRED_PAGES,
	REVISITED_PAGES,
	EAGER_PAGES,
	FROZEN_PAGES,
	NEWLY_VISIBLE_PAGES,
	NEWLY_FROZEN_PAGES,
	NEWLY_FROZEN_VISIBLE_PAGES, /* those of them that were all-visible before */
	DEAD_ITEM_PAGES,
	MISSED_PAGES,

	LIVE_TUPLES, /* as the scan found them */
	LIVE_TUPLES_ON_CLEAN_PAGES,
	REMOVED_TUPLES,
	FROZEN_TUPLES,
	RECENTLY_DEAD_TUPLES,
	MISSED_TUPLES,
	DEAD_ITEMS,

	PROCESSED_INDEXES,
	SWEPT_PAGES,	/* of B-trees */
	HELPED_PAGES,	/* those of them that another process owned */
	FOLLOWED_PAGES, /* cleaned outside the sweep, because they had split */

	BRAKED_MICROSECONDS,
	COMPRESSED_IMAGES,
	TALLY_KINDS
} TallyKind;

typedef struct Tally
{
	int64 of[TALLY_KINDS];
} Tally;

/* One tally for each seat, in shared memory. */
typedef struct Tallies Tallies;

extern Size tallies_size(int seats);
extern void tallies_init(Tallies *tallies, int seats);
extern Tally *tallies_own(Tallies *tallies, int seat);

/* The sum is exact between phases.  During one, it is good enough to show progress. */
extern Tally tallies_total(const Tallies *tallies);

#endif
