/*
 * rest.h
 *	  Backs off from pages that are changed again soon after they were marked.
 */
#ifndef UPKEEP_EARLY_REST_H
#define UPKEEP_EARLY_REST_H

/* One region's experience with one kind of page.  It starts zeroed. */
typedef struct Rest
{
	/* Of the pages marked in this cycle and in the last, indexed by the cycle's lowest bit. */
	int marked[2];
	int reopened[2];

	int strikes;
	uint64 until; /* the first cycle in which such pages are taken again */
} Rest;

extern void rest_count_marked(Rest *rest, uint64 cycle);
extern void rest_count_reopened(Rest *rest, uint64 cycle, int cohort);

/* Returns false if there is nothing left to remember. */
extern bool rest_begin_cycle(Rest *rest, uint64 cycle);

static inline bool
rest_holds(const Rest *rest, uint64 cycle)
{
	return cycle < rest->until;
}

#endif
