/*
 * policy_probe.c
 *	  Asks the scheduler's policy from SQL, about tables in any condition.
 *
 * Each struct travels as an array of its fields, in the order of test_policy.py.
 */
#include "postgres.h"

#include <math.h>

#include "fmgr.h"

#include "../../../harness/probe/numbers.h"
#include "scheduler/policy.c" /* NOLINT(bugprone-suspicious-include) */

#define FACTS_BEFORE_GAUGES 12

static SchedulingFacts
facts_from(Datum datum)
{
	const double *n = numbers_in(datum, FACTS_BEFORE_GAUGES + 2 * REASONS);
	SchedulingFacts facts = {
		.gathered_at = (TimestampTz) n[0],
		.next_xid = (TransactionId) n[1],
		.pages = (BlockNumber) n[2],
		.enabled = n[3] != 0,
		.may_analyze = n[4] != 0,
		.autovacuum_analyzes = n[5] != 0,
		.frozen = {(TransactionId) n[6], (MultiXactId) n[7]},
		.cutoffs = {(TransactionId) n[8], (MultiXactId) n[9]},
		.own_cost = {n[10], (int) n[11]},
	};

	n += FACTS_BEFORE_GAUGES;
	for (Reason reason = 0; reason < REASONS; reason++, n += 2)
		facts.gauges[reason] = (Gauge){n[0], n[1]};
	return facts;
}

static LastVacuum
last_from(Datum datum)
{
	const double *n = numbers_in(datum, 6);

	return (LastVacuum){
		.cutoffs = {(TransactionId) n[0], (MultiXactId) n[1]},
		.against_wraparound = n[2] != 0,
		.times_in_vain = (int) n[3],
		.rest_until = (TimestampTz) n[4],
		.awaited_xid = (TransactionId) n[5],
	};
}

static Need
need_from(Datum datum)
{
	const double *n = numbers_in(datum, 3);

	return (Need){.reason = (Reason) n[0], .gauge = {n[1], n[2]}};
}

/* (facts, last vacuum) */
PG_FUNCTION_INFO_V1(probe_assess);

Datum
probe_assess(PG_FUNCTION_ARGS)
{
	SchedulingFacts facts = facts_from(PG_GETARG_DATUM(0));
	LastVacuum last = last_from(PG_GETARG_DATUM(1));
	Need need = policy_assess(&facts, &last);

	return NUMBERS(need.reason, need.pinned, need.vacuum, need.analyze, need.pages,
				   policy_shares_budget(&need), policy_is_old(&facts));
}

/* (previous vacuum, facts before, facts after or NULL, {reason, rows removed, naptime}) */
PG_FUNCTION_INFO_V1(probe_review);

Datum
probe_review(PG_FUNCTION_ARGS)
{
	LastVacuum previous = last_from(PG_GETARG_DATUM(0));
	SchedulingFacts before = facts_from(PG_GETARG_DATUM(1));
	SchedulingFacts after = PG_ARGISNULL(2) ? before : facts_from(PG_GETARG_DATUM(2));
	const double *n = numbers_in(PG_GETARG_DATUM(3), 3);
	LastVacuum last = policy_review(&previous, (Reason) n[0], &before,
									PG_ARGISNULL(2) ? NULL : &after, (int64) n[1], (int) n[2]);

	return NUMBERS(last.cutoffs.xid, last.cutoffs.multixact, last.against_wraparound,
				   last.times_in_vain, (double) last.rest_until, last.awaited_xid);
}

/* Two of {reason, amount, threshold} */
PG_FUNCTION_INFO_V1(probe_urgency);

Datum
probe_urgency(PG_FUNCTION_ARGS)
{
	Need first = need_from(PG_GETARG_DATUM(0));
	Need second = need_from(PG_GETARG_DATUM(1));

	return NUMBERS(policy_compare_urgency(&first, &second));
}

/* {naptime, setbacks, failed} */
PG_FUNCTION_INFO_V1(probe_retry);

Datum
probe_retry(PG_FUNCTION_ARGS)
{
	const double *n = numbers_in(PG_GETARG_DATUM(0), 3);

	return NUMBERS((double) policy_retry_milliseconds((int) n[0], (int) n[1], n[2] != 0));
}

/* {max_worker_processes, jobs} */
PG_FUNCTION_INFO_V1(probe_parallel_workers);

Datum
probe_parallel_workers(PG_FUNCTION_ARGS)
{
	const double *n = numbers_in(PG_GETARG_DATUM(0), 2);

	return NUMBERS(policy_parallel_workers((int) n[0], (int) n[1]));
}

/* {age, greatest age, pages} */
PG_FUNCTION_INFO_V1(probe_effort);

Datum
probe_effort(PG_FUNCTION_ARGS)
{
	const double *n = numbers_in(PG_GETARG_DATUM(0), 3);

	return NUMBERS(rint(1000 * policy_effort(n[0], n[1], (BlockNumber) n[2])),
				   policy_insists(n[0], n[1]));
}
