/*
 * issue.h
 *	  Issues reads at the pace that the device sets.
 */
#ifndef UPKEEP_PREFETCH_ISSUE_H
#define UPKEEP_PREFETCH_ISSUE_H

#include "prefetch/plan.h"

/* Starts the read.  If enough reads are in flight already, it first waits for the oldest. */
extern void prefetch_issue(const PlannedRead *read);

/* Call this before a pause, which would make the reads in flight look slow. */
extern void prefetch_forget_reads_in_flight(void);

/* A running estimate of the time from one read to the next. */
extern double prefetch_seconds_per_read(void);

extern double prefetch_now(void);

#endif
