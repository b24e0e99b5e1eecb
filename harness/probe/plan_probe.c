/*
 * plan_probe.c
 *	  Asks the engine's plans from SQL, about tables of any size.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"

#include "numbers.h"
#include "vacuum/run/plan.c" /* NOLINT(bugprone-suspicious-include) */

static Datum
scan(const double *n)
{
	TableFacts table = {
		.pages = (BlockNumber) n[0],
		.visible_pages = (BlockNumber) n[1],
		.frozen_pages = (BlockNumber) n[2],
		.aggressive = n[3] != 0,
		.skipping_disabled = n[4] != 0,
		.old = n[5] != 0,
		.freezable = n[6] != 0,
		.eager_failure_rate = n[7],
	};
	ScanPlan plan = plan_scan(&table);

	return NUMBERS(plan.read_frozen, plan.read_unfrozen, plan.has_clean_pages, plan.expected_pages,
				   plan.eager_successes, plan.eager_failures);
}

static Datum
count(const double *n)
{
	CountPlan plan = plan_count((BlockNumber) n[0], (BlockNumber) n[1], (BlockNumber) n[2],
								(BlockNumber) n[3], n[4] != 0);

	return NUMBERS(plan.counts_gaps, plan.stride);
}

static Sample
sample_from(const double *n)
{
	return (Sample){(int64) n[0], (int64) n[1], (int64) n[2]};
}

static Datum
prefers_counter(const double *n)
{
	Sample sample = sample_from(n + 3);

	return NUMBERS(plan_prefers_counter(n[0], n[1], (BlockNumber) n[2], &sample));
}

static Datum
unseen_rows(const double *n)
{
	Sample sample = sample_from(n + 2);

	return NUMBERS(plan_unseen_rows(n[0], (BlockNumber) n[1], &sample));
}

/* (a function's name without "plan_", its arguments) gives its results. */
PG_FUNCTION_INFO_V1(probe_plan);

Datum
probe_plan(PG_FUNCTION_ARGS)
{
	const char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	const double *n;

#define CASE(function, argument_count, result)                                                     \
	if (strcmp(name, function) == 0)                                                               \
	{                                                                                              \
		n = numbers_in(PG_GETARG_DATUM(1), argument_count);                                        \
		return result;                                                                             \
	}

	CASE("scan", 8, scan(n));
	CASE("count", 5, count(n));
	CASE("prefers_counter", 6, prefers_counter(n));
	CASE("unseen_rows", 5, unseen_rows(n));
	CASE("heap_workers", 3, NUMBERS(plan_heap_workers((uint32) n[0], (uint32) n[1], (int) n[2])));
	CASE("most_workers", 1, NUMBERS(plan_most_workers((int) n[0])));
	CASE("ring_kilobytes", 3, NUMBERS(plan_ring_kilobytes((int) n[0], (int) n[1], (int) n[2])));
	CASE("sweep_chunk", 2, NUMBERS(plan_sweep_chunk((uint32) n[0], (int) n[1])));
	CASE("mark_words", 3, NUMBERS(plan_mark_words((uint32) n[0], (int) n[1], (Size) n[2])));
	CASE("bridged_gap", 2, NUMBERS(plan_bridged_gap(n[0], n[1])));
	CASE("bypass_indexes", 2, NUMBERS(plan_bypass_indexes((uint32) n[0], (uint32) n[1])));
	CASE("shortest_truncation", 1, NUMBERS(plan_shortest_truncation((uint32) n[0])));
	elog(ERROR, "unknown plan \"%s\"", name);
}
