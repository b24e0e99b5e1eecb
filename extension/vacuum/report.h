/*
 * report.h
 *	  The messages of VERBOSE, and of the server log.
 */
#ifndef UPKEEP_REPORT_H
#define UPKEEP_REPORT_H

#include "executor/instrument.h"
#include "utils/pg_rusage.h"

#include "vacuum/options.h"
#include "vacuum/parts.h"

/* The session's usage when the vacuum began. */
typedef struct Report
{
	const VacuumParams *params;
	TimestampTz started;
	PGRUsage usage;
	BufferUsage buffers;
	WalUsage wal;
} Report;

/* What the leader has to add to the tallies. */
typedef struct Outcome
{
	bool bypassed_indexes; /* by request, or because the dead items were few */
	int workers_launched;
	int64 sampled_pages;
	BlockNumber remaining_pages;
	double live_tuples;
	double remaining_tuples;
	TransactionId new_frozen_xid; /* each is invalid unless it advanced */
	MultiXactId new_min_multixact;
} Outcome;

extern Report report_start_clock(const VacuumParams *params);
extern void report_start(const Process *process);

/* The workers' usage has been added to the leader's by now.  totals may be NULL. */
extern void report_end(const Report *report, const Parts *parts, const Outcome *outcome,
					   EngineTotals *totals);

#endif
