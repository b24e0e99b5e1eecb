/*
 * issue.h
 *	  Issues reads at the pace that the device sets.
 */
#ifndef UPKEEP_PREFETCH_ISSUE_H
#define UPKEEP_PREFETCH_ISSUE_H

#include "prefetch/plan.h"

/* First waits, if the device has enough to do. */
extern void prefetch_issue(const PlannedRead *read);

/* Before a pause, after which the time that reads in flight took would mean nothing. */
extern void prefetch_forget_reads_in_flight(void);

/* A running estimate of the time from one read to the next. */
extern double prefetch_seconds_per_read(void);

extern double prefetch_now(void);

#endif
