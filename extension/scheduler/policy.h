/*
 * policy.h
 *	  The scheduler's decisions, without side effects.
 */
#ifndef UPKEEP_SCHEDULER_POLICY_H
#define UPKEEP_SCHEDULER_POLICY_H

#include "datatype/timestamp.h"
#include "storage/block.h"

#include "throttle/cost.h"

/* A table of at most this size is done within moments. */
#define SMALL_PAGES (16 * 1024 * 1024 / BLCKSZ)

typedef enum Reason
{
	REASON_NONE,
	REASON_XID_AGE,
	REASON_MULTIXACT_AGE,
	REASON_DEAD_ROWS,
	REASON_INSERTS,
	REASON_VISIBILITY_MAP,
	REASON_NO_STATISTICS,
	REASON_CHANGES,
	REASON_PARTITIONS,
	REASON_BRIN_RANGES,
	REASON_ORPHANED,
	REASON_COOLED_DOWN,
	REASONS
} Reason;

/* How much of something a table has, and how much autovacuum puts up with. */
typedef struct Gauge
{
	double amount;
	double threshold; /* negative if it does not apply */
} Gauge;

/* The removal cutoff and its counterpart for multixacts, or a table's own two values. */
typedef struct Cutoffs
{
	TransactionId xid;
	MultiXactId multixact;
} Cutoffs;

typedef struct SchedulingFacts
{
	TimestampTz gathered_at;
	TransactionId next_xid;
	BlockNumber pages;
	Gauge gauges[REASONS];
	double coming_dead_rows; /* if a checkpoint is near, those that are likely by the next */
	bool enabled;			 /* autovacuum_enabled */
	bool may_analyze;
	bool autovacuum_analyzes; /* analyses by themselves are left to autovacuum */
	bool has_no_rival;		  /* there is no need to come before autovacuum */
	Cutoffs frozen;			  /* relfrozenxid and relminmxid */
	Cutoffs cutoffs;
	CostBudget own_cost; /* its storage parameters; each is -1 if it has none */
} SchedulingFacts;

/* What is remembered of a table's last vacuum.  It is all zero if there was none. */
typedef struct LastVacuum
{
	Cutoffs cutoffs;
	bool against_wraparound;
	TimestampTz forgotten_at; /* after this, unchanged cutoffs are no reason to wait */

	/* After vacuums that gained next to nothing, the table rests. */
	int times_in_vain;
	TimestampTz rest_until;
	TransactionId awaited_xid; /* if valid, the rest ends when the removal cutoff gets there */
} LastVacuum;

/* What is to be done for a table, and the most urgent reason for it. */
typedef struct Need
{
	Reason reason;
	Gauge gauge;
	BlockNumber pages;
	CostBudget own_cost;
	Cutoffs frozen;
	bool pinned; /* it is due, but a job would gain nothing */
	bool hot;	 /* it was vacuumed moments ago, and is due again */
	bool brief;	 /* it is to be neither truncated nor analyzed */

	/* The remedies. */
	bool vacuum;
	bool analyze;
	bool summarize;
	bool drop;
} Need;

extern const char *policy_reason_name(Reason reason);
extern bool policy_is_wraparound(Reason reason);
extern bool policy_ignores_pause(Reason reason);
extern bool policy_rests_on_map(Reason reason);
extern bool policy_has_remedy(const Need *need);
extern bool policy_shares_budget(const Need *need);
extern Need policy_assess(const SchedulingFacts *facts, const LastVacuum *last);
extern LastVacuum policy_review(const LastVacuum *previous, Reason reason,
								const SchedulingFacts *before, const SchedulingFacts *after,
								int64 rows_removed, int naptime);
extern bool policy_is_old(const SchedulingFacts *facts);
extern bool policy_is_old_age(double age, double max_age);
extern bool policy_is_due(const SchedulingFacts *facts);
extern double policy_leeway(const SchedulingFacts *facts, Reason reason);
extern double policy_effort(double age, double max_age, BlockNumber pages);
extern bool policy_insists(double age, double max_age);
extern int policy_compare_urgency(const Need *first, const Need *second);
extern int64 policy_retry_milliseconds(int naptime, int setbacks, bool failed);
extern int policy_parallel_workers(int worker_processes, int jobs);

#endif
