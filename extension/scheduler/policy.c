/*
 * policy.c
 *	  The scheduler's decisions, without side effects.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/transam.h"
#include "utils/timestamp.h"

#include "scheduler/policy.h"

/* We start at this share of autovacuum's threshold, so as to be there first. */
#define HEAD_START 0.8

/* A vacuum is in vain if the table stays due, and no more than this share of the threshold went. */
#define MEAGRE_GAIN 0.25

/* Effort is full at this multiple of the greatest age, and rises between these ages in any case. */
#define FULL_EFFORT_MULTIPLE 2.0
#define WORRYING_AGE 1e9
#define ALARMING_AGE 1.5e9

/* Hurrying a small table hurts only briefly, and keeps the server from forcing an autovacuum. */
#define SMALL_FULL_EFFORT_MULTIPLE 0.9

/* Without autovacuum, a table is vacuumed this rarely even while the removal cutoff stands still.
 */
#define NAPTIMES_WITH_SAME_CUTOFF 32

/* A pause grows to at most 2 to this power, in naptimes. */
#define MAX_DOUBLINGS_AFTER_FAILURE 8
#define MAX_DOUBLINGS_AFTER_GIVING_WAY 4

/*
 * Processes are kept for our launcher, logical replication's, an inspector and a small
 * table's job.
 */
#define RESERVED_WORKER_PROCESSES 4

typedef enum Rank
{
	RANK_NOTHING,
	RANK_STATISTICS,
	RANK_BLOAT,
	RANK_WRAPAROUND
} Rank;

typedef enum Remedy
{
	REMEDY_NONE,
	REMEDY_VACUUM,
	REMEDY_ANALYZE,
	REMEDY_SUMMARIZE,
	REMEDY_DROP
} Remedy;

static const struct
{
	const char *name;
	Rank rank;
	Remedy remedy;
} reasons[REASONS] = {
	[REASON_NONE] = {"none", RANK_NOTHING, REMEDY_NONE},
	[REASON_XID_AGE] = {"xid age", RANK_WRAPAROUND, REMEDY_VACUUM},
	[REASON_MULTIXACT_AGE] = {"multixact age", RANK_WRAPAROUND, REMEDY_VACUUM},
	[REASON_DEAD_ROWS] = {"dead rows", RANK_BLOAT, REMEDY_VACUUM},
	[REASON_INSERTS] = {"inserts", RANK_BLOAT, REMEDY_VACUUM},
	[REASON_VISIBILITY_MAP] = {"visibility map", RANK_BLOAT, REMEDY_VACUUM},
	[REASON_NO_STATISTICS] = {"no statistics", RANK_STATISTICS, REMEDY_ANALYZE},
	[REASON_CHANGES] = {"changed rows", RANK_STATISTICS, REMEDY_ANALYZE},
	[REASON_PARTITIONS] = {"changed partitions", RANK_STATISTICS, REMEDY_ANALYZE},
	[REASON_BRIN_RANGES] = {"BRIN ranges", RANK_STATISTICS, REMEDY_SUMMARIZE},
	[REASON_ORPHANED] = {"orphaned", RANK_BLOAT, REMEDY_DROP},
	[REASON_COOLED_DOWN] = {"cooled down", RANK_STATISTICS, REMEDY_VACUUM},
};

const char *
policy_reason_name(Reason reason)
{
	return reasons[reason].name;
}

bool
policy_is_wraparound(Reason reason)
{
	return reasons[reason].rank == RANK_WRAPAROUND;
}

/* No vacuum can freeze an orphaned table, so dropping it is work against wraparound too. */
bool
policy_ignores_pause(Reason reason)
{
	return policy_is_wraparound(reason) || reason == REASON_ORPHANED;
}

bool
policy_rests_on_map(Reason reason)
{
	return reason == REASON_VISIBILITY_MAP || reason == REASON_NO_STATISTICS;
}

bool
policy_has_remedy(const Need *need)
{
	return need->vacuum || need->analyze || need->summarize || need->drop;
}

/* As in autovacuum, a table that has cost parameters of its own has a budget of its own. */
bool
policy_shares_budget(const Need *need)
{
	return need->own_cost.delay < 0 && need->own_cost.limit < 0;
}

/* Returns a positive number if the first is more urgent, and zero if both are as urgent. */
int
policy_compare_urgency(const Need *first, const Need *second)
{
	double first_share = first->gauge.amount / Max(first->gauge.threshold, 1);
	double second_share = second->gauge.amount / Max(second->gauge.threshold, 1);

	if (reasons[first->reason].rank != reasons[second->reason].rank)
		return (int) reasons[first->reason].rank - (int) reasons[second->reason].rank;
	return (first_share > second_share) - (first_share < second_share);
}

/* How much the amount may still grow before the table is due.  It is negative after that. */
double
policy_leeway(const SchedulingFacts *facts, Reason reason)
{
	/* The server forces an autovacuum against wraparound even if autovacuum is off. */
	double share = facts->has_no_rival && !policy_is_wraparound(reason) ? 1 : HEAD_START;

	Assert(facts->gauges[reason].threshold >= 0);
	return share * facts->gauges[reason].threshold - facts->gauges[reason].amount;
}

/* A vacuum that is half due, and would come before the next checkpoint, is cheaper before this one.
 */
static double
advance(const SchedulingFacts *facts, Reason reason)
{
	return reason == REASON_DEAD_ROWS ? Min(facts->coming_dead_rows, facts->gauges[reason].amount) :
										0;
}

static bool
is_due(const SchedulingFacts *facts, Reason reason)
{
	if (!facts->enabled && !policy_ignores_pause(reason) && reason != REASON_BRIN_RANGES)
		return false;
	if (!facts->may_analyze && reasons[reason].remedy == REMEDY_ANALYZE)
		return false;
	return facts->gauges[reason].threshold >= 0 &&
		   policy_leeway(facts, reason) < advance(facts, reason);
}

static double
ramp(double value, double from, double to)
{
	return value >= to ? 1 : Max((value - from) / (to - from), 0);
}

/* How much of its restraint a job gives up, from 0 as it falls due by age to 1. */
double
policy_effort(double age, double max_age, BlockNumber pages)
{
	double multiple = pages <= SMALL_PAGES ? SMALL_FULL_EFFORT_MULTIPLE : FULL_EFFORT_MULTIPLE;

	if (age <= 0)
		return 0;
	return Max(ramp(age, HEAD_START * max_age, multiple * max_age),
			   ramp(age, WORRYING_AGE, ALARMING_AGE));
}

/* Whether the table has reached the age at which autovacuum would give way to nobody. */
bool
policy_insists(double age, double max_age)
{
	return age >= Min(max_age, ALARMING_AGE);
}

bool
policy_is_old_age(double age, double max_age)
{
	return age > HEAD_START * max_age;
}

bool
policy_is_due(const SchedulingFacts *facts)
{
	for (Reason reason = REASON_NONE + 1; reason < REASONS; reason++)
		if (is_due(facts, reason))
			return true;
	return false;
}

bool
policy_is_old(const SchedulingFacts *facts)
{
	return is_due(facts, REASON_XID_AGE) || is_due(facts, REASON_MULTIXACT_AGE);
}

/* Whether the cutoff has moved so far since the last vacuum that freezing would gain much. */
static bool
can_freeze_much(const SchedulingFacts *facts, const LastVacuum *last, Reason reason)
{
	int32 progress =
		(int32) (reason == REASON_XID_AGE ? facts->cutoffs.xid - last->cutoffs.xid :
											facts->cutoffs.multixact - last->cutoffs.multixact);

	return progress > MEAGRE_GAIN * facts->gauges[reason].threshold;
}

/* Whether the rest that policy_review() ordered still holds for this reason. */
static bool
is_resting(const SchedulingFacts *facts, const LastVacuum *last, Reason reason)
{
	if (facts->gathered_at >= last->rest_until ||
		(reasons[reason].rank < RANK_BLOAT && reason != REASON_PARTITIONS))
		return false;

	/* Freezing is put off only after an attempt to freeze, and only while it would gain little. */
	if (policy_is_wraparound(reason) &&
		(!last->against_wraparound || can_freeze_much(facts, last, reason)))
		return false;
	return !TransactionIdIsValid(last->awaited_xid) ||
		   TransactionIdPrecedes(facts->cutoffs.xid, last->awaited_xid);
}

/*
 * Would a vacuum gain nothing, because the cutoffs have not moved since the last one?
 * For a table's age, only an aggressive vacuum counts, as another may have skipped the
 * old pages.
 */
static bool
is_pinned(const SchedulingFacts *facts, const LastVacuum *last, Reason reason)
{
	bool same_xid = last->cutoffs.xid == facts->cutoffs.xid;

	if (is_resting(facts, last, reason))
		return true;
	if (reason == REASON_XID_AGE)
		return !TransactionIdPrecedes(facts->frozen.xid, facts->cutoffs.xid) ||
			   (last->against_wraparound && same_xid);
	if (reason == REASON_MULTIXACT_AGE)
		return !MultiXactIdPrecedes(facts->frozen.multixact, facts->cutoffs.multixact) ||
			   (last->against_wraparound && same_xid &&
				last->cutoffs.multixact == facts->cutoffs.multixact);

	/* The rows of aborted transactions can always be removed, and somebody must do it in the end.
	 */
	return reasons[reason].rank == RANK_BLOAT && same_xid &&
		   !(facts->has_no_rival && facts->gathered_at >= last->forgotten_at);
}

/* Whether the remedy would help against something, which need not be the most urgent reason. */
static bool
calls_for(const SchedulingFacts *facts, const LastVacuum *last, Remedy remedy)
{
	for (Reason reason = REASON_NONE + 1; reason < REASONS; reason++)
		if (reasons[reason].remedy == remedy && is_due(facts, reason) &&
			!is_pinned(facts, last, reason))
			return true;
	return false;
}

/*
 * Returns the most urgent need that a job could meet, or else the most urgent one that
 * is pinned.
 */
Need
policy_assess(const SchedulingFacts *facts, const LastVacuum *last)
{
	Need best = {.reason = REASON_NONE, .pinned = true};

	for (Reason reason = REASON_NONE + 1; reason < REASONS; reason++)
	{
		Need need = {
			.reason = reason,
			.gauge = facts->gauges[reason],
			.pinned = is_pinned(facts, last, reason),
		};

		if (!is_due(facts, reason) || (reason == REASON_CHANGES && facts->autovacuum_analyzes))
			continue;
		if (need.pinned != best.pinned ? best.pinned : policy_compare_urgency(&need, &best) > 0)
			best = need;
	}

	best.pages = facts->pages;
	best.own_cost = facts->own_cost;
	best.frozen = facts->frozen;
	if (best.pinned)
		return best;
	best.vacuum = calls_for(facts, last, REMEDY_VACUUM);
	best.analyze = calls_for(facts, last, REMEDY_ANALYZE);
	best.summarize = calls_for(facts, last, REMEDY_SUMMARIZE);
	best.drop = calls_for(facts, last, REMEDY_DROP);
	return best;
}

/*
 * Returns what to remember of a complete vacuum.  The facts after it may be NULL.
 *
 * With overlapping long transactions, the removal cutoff lags far behind and yet moves
 * a little all the time.  So it is not enough to wait for it to move.  A table that
 * was vacuumed in vain rests, for longer each time.  The rest ends early once the
 * cutoff has passed every XID that the vacuum could see, since the next vacuum should
 * then gain something.  If that one is in vain too, the cutoff is not the cause, and
 * only time ends the rest.
 */
LastVacuum
policy_review(const LastVacuum *previous, Reason reason, const SchedulingFacts *before,
			  const SchedulingFacts *after, int64 rows_removed, int naptime)
{
	LastVacuum last = {.cutoffs = before->cutoffs,
					   .against_wraparound = policy_is_wraparound(reason)};
	double gain;

	last.forgotten_at = TimestampTzPlusMilliseconds(before->gathered_at,
													(int64) naptime * NAPTIMES_WITH_SAME_CUTOFF);
	if (after == NULL || !is_due(after, reason))
		return last;

	/* New rows may die as fast as we remove them, so the counter does not show what was gained. */
	gain = reason == REASON_DEAD_ROWS ?
			   (double) rows_removed :
			   before->gauges[reason].amount - after->gauges[reason].amount;
	if (gain > MEAGRE_GAIN * after->gauges[reason].threshold)
		return last;

	last.times_in_vain = previous->times_in_vain + 1;
	last.rest_until = TimestampTzPlusMilliseconds(
		after->gathered_at, policy_retry_milliseconds(naptime, last.times_in_vain, true));
	if (previous->times_in_vain == 0 ||
		(TransactionIdIsValid(previous->awaited_xid) &&
		 TransactionIdPrecedes(before->cutoffs.xid, previous->awaited_xid)))
		last.awaited_xid = before->next_xid;
	return last;
}

/* The pause after this many setbacks in a row. */
int64
policy_retry_milliseconds(int naptime, int setbacks, bool failed)
{
	int most = failed ? MAX_DOUBLINGS_AFTER_FAILURE : MAX_DOUBLINGS_AFTER_GIVING_WAY;

	return (int64) naptime << Min(setbacks, most);
}

/* How many parallel workers each job may have without starving the scheduler itself. */
int
policy_parallel_workers(int worker_processes, int jobs)
{
	return Max(worker_processes - RESERVED_WORKER_PROCESSES - jobs, 0) / jobs;
}
