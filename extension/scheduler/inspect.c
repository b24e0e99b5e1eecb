/*
 * inspect.c
 *	  Judges the tables of one database, and tells the launcher about them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/backend_status.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "horizon/horizon.h"
#include "scheduler/inspect.h"
#include "scheduler/listing.h"
#include "scheduler/reports.h"
#include "scheduler/settings.h"
#include "scheduler/unmatched.h"

static void
report_matches(const List *patterns)
{
	reports_send(&(Report){REPORT_LISTED, .target.database = MyDatabaseId});
	foreach_ptr(Pattern, pattern, patterns)
	{
		reports_send(&(Report){REPORT_MATCH, .target.database = MyDatabaseId,
							   .pattern_key = unmatched_key(pattern)});
	}
}

/* A table that cannot be read counts as locked, so that the others still get their turn. */
static Finding
try_to_gather(Target *target, Scope scope, SchedulingFacts *facts)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner resources = CurrentResourceOwner;
	volatile Finding finding = FINDING_LOCKED;
	TableSettings settings;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		finding = facts_gather(target, scope, facts, &settings);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		/* A cancellation or a locked catalog is not this table's fault, and ends the inspection. */
		if (geterrcode() == ERRCODE_QUERY_CANCELED || geterrcode() == ERRCODE_LOCK_NOT_AVAILABLE)
			PG_RE_THROW();

		HOLD_INTERRUPTS();
		errcontext("pg_upkeep: inspecting relation %u of database %u", target->table, MyDatabaseId);
		EmitErrorReport();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();

	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = resources;
	return finding;
}

/* Returns false if the table needs another look.  Empties the current memory context. */
static bool
inspect_table(Job *job, const Candidate *candidate)
{
	Report report = {REPORT_TABLE, .target = {MyDatabaseId, .table = candidate->table,
											  .owner = candidate->owner}};

	CHECK_FOR_INTERRUPTS();
	report.finding = try_to_gather(&report.target, job->scope, &report.facts);
	MemoryContextReset(CurrentMemoryContext);
	if (report.finding == FINDING_FACTS)
		job->doubts_counters |=
			policy_rests_on_map(policy_assess(&report.facts, &(LastVacuum){0}).reason);
	if (report.finding != FINDING_NOT_OURS)
		reports_send(&report);
	return report.finding != FINDING_LOCKED && report.finding != FINDING_LOCKED_AND_OLD;
}

void
inspect_database(Job *job)
{
	Listing listing;
	bool complete = true;

	Assert(state_runs_in(PROCESS_INSPECTOR) && job->target.database == MyDatabaseId);
	pgstat_report_activity(STATE_RUNNING, "pg_upkeep: looking for tables to vacuum");
	StartTransactionCommand();
	listing = listing_take(job->scope);
	report_matches(listing.matched);

	MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "pg_upkeep table", ALLOCSET_DEFAULT_SIZES));
	foreach_ptr(Candidate, candidate, listing.candidates)
	{
		complete &= inspect_table(job, candidate);
	}
	CommitTransactionCommand();

	/* The oldest table may have been dropped, or vacuumed with SKIP_DATABASE_STATS. */
	if (scheduler_takes_all())
	{
		StartTransactionCommand();
		horizon_update();
		CommitTransactionCommand();
	}
	job->leeway = listing.leeway;
	job->outcome = complete ? OUTCOME_DONE : OUTCOME_LOCKED;
}
