/*
 * estimate.h
 *	  How many live rows the table has, although the scan skips pages.
 */
#ifndef UPKEEP_ESTIMATE_H
#define UPKEEP_ESTIMATE_H

#include "vacuum/run/process.h"

/* The pages that the visibility map lets stock skip.  This starts zeroed. */
typedef struct CleanPages
{
	BlockNumber in_gaps;
	BlockNumber in_long_runs;
	CountPlan plan;
	Sample gaps;
	Sample others; /* includes the gaps if those are too many to count */
} CleanPages;

/* For the leader, before the scan changes the visibility map and before any worker starts. */
extern void estimate_count_clean_pages(Process *process, CleanPages *clean);

/* After the scan.  Returns -1 if the number is still unknown. */
extern double estimate_live_rows(const Process *process, const CleanPages *clean);

/* Would stock's figure be an estimate?  Is ours one because of gaps that stock would read? */
extern bool estimate_stock_skips_pages(const CleanPages *clean);
extern bool estimate_sampled_gaps(const Process *process, const CleanPages *clean);

extern int64 estimate_pages_read(const CleanPages *clean);

#endif
