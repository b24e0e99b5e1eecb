/*
 * results.h
 *	  What a run has yielded in all, and what kept it from yielding more.
 */
#ifndef UPKEEP_VACUUM_RESULTS_H
#define UPKEEP_VACUUM_RESULTS_H

#include "catalog/holders.h"
#include "vacuum/planner.h"

/* The tables whose vacuum was mostly in vain because of one holder. */
typedef struct HeldBack
{
	const Holder *holder; /* NULL if it has ended, or could not be seen */
	const Table *worst;
	int64 worst_rows;
	int tables;
	int64 rows;
} HeldBack;

typedef struct Results
{
	double seconds;
	Yield total; /* its WAL may be UNKNOWN */
	bool is_wal_of_whole_server;
	HeldBack *held;
	int held_count;
} Results;

/* Where the WAL ends now, if the run's reports will not say how much they wrote.  Or UNKNOWN. */
extern int64 mark_wal(const Server *server, const VacuumSettings *settings);

extern Results gather_results(const Server *server, const VacuumSettings *settings,
							  const Plan *plan, int64 wal_mark);

#endif
