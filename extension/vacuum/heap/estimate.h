/*
 * estimate.h
 *	  How many live rows the table has, although the scan skips pages.
 */
#ifndef UPKEEP_ESTIMATE_H
#define UPKEEP_ESTIMATE_H

#include "vacuum/run/state.h"

/* For the leader, before the scan changes the visibility map and before any worker starts. */
extern void estimate_count_clean_pages(Vacuum *vacuum);

/* After the scan.  Returns -1 if the number is still unknown. */
extern double estimate_live_rows(const Vacuum *vacuum, const Tally *total);

#endif
