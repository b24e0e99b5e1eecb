/*
 * rest.c
 *	  Backs off from pages that are changed again soon after they were marked.
 *
 * A marked page is watched until the end of the next cycle.  If most of the pages
 * that were marked in one cycle change in that time, the work was wasted.  The rest
 * that follows is twice as long each time, until a cycle's marks hold.
 */
#include "postgres.h"

#include "early/rest.h"

#define MIN_REOPENED 4
#define MAX_STRIKES 5

/* Strikes are forgotten this many cycles after their rest. */
#define MEMORY_CYCLES 4

void
rest_count_marked(Rest *rest, uint64 cycle)
{
	rest->marked[cycle % 2]++;
}

static bool
was_wasted(const Rest *rest, int cohort)
{
	return rest->reopened[cohort] >= MIN_REOPENED &&
		   rest->reopened[cohort] > rest->marked[cohort] / 2;
}

void
rest_count_reopened(Rest *rest, uint64 cycle, int cohort)
{
	rest->reopened[cohort]++;
	if (rest_holds(rest, cycle) || !was_wasted(rest, cohort))
		return;

	rest->strikes = Min(rest->strikes + 1, MAX_STRIKES);
	rest->until = cycle + (UINT64CONST(1) << rest->strikes);
}

bool
rest_begin_cycle(Rest *rest, uint64 cycle)
{
	int expiring = (int) (cycle % 2);

	if (rest->marked[expiring] > 0 && !was_wasted(rest, expiring) && !rest_holds(rest, cycle))
		rest->strikes = 0;
	rest->marked[expiring] = rest->reopened[expiring] = 0;
	return rest->strikes > 0 && cycle < rest->until + MEMORY_CYCLES;
}
