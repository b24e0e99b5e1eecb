/*
 * job.c
 *	  Vacuums and analyzes one table for the scheduler.
 *
 * An ordinary job never waits for the table's lock.  A job against wraparound
 * does wait, like autovacuum, because any role can keep that lock busy with commands
 * that fail.  It waits only briefly, so that a table that stays locked holds no worker.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/backend_status.h"
#include "utils/memutils.h"
#include "utils/pg_rusage.h"
#include "utils/timestamp.h"

#include "command/maintain.h"
#include "compat/vacuum.h"
#include "horizon/horizon.h"
#include "scheduler/budget.h"
#include "scheduler/facts.h"
#include "scheduler/forced.h"
#include "scheduler/job.h"
#include "scheduler/settings.h"
#include "scheduler/slots.h"

/* What one job allocates outside transactions. */
static MemoryContext job_memory;

static void
poll_budget(CostBudget *cost)
{
	*cost = budget_of(slots_own_number());
}

/* Shows the job in pg_stat_activity. */
static void
announce(const Job *job, const char *command)
{
	const Target *target = &job->target;

	/* The engine's parallel workers take their text from this variable. */
	debug_query_string = MemoryContextStrdup(
		job_memory,
		psprintf("pg_upkeep: %s %s.%s (%s%s)", command, NameStr(target->schema_name),
				 NameStr(target->table_name), target->table != target->owner ? "TOAST, " : "",
				 policy_reason_name(job->need.reason)));
	SetCurrentStatementStartTimestamp();
	pgstat_report_activity(STATE_RUNNING, debug_query_string);
}

static void
set_freeze_ages(VacuumParams *params, const TableSettings *settings, bool against_wraparound)
{
	/* A table's own maximum age may be below the minimum age, and yet the vacuum must meet it. */
	params->freeze_min_age = Min(settings->freeze_min_age, settings->freeze_max_age / 2);
	params->multixact_freeze_min_age =
		Min(settings->multixact_freeze_min_age, settings->multixact_freeze_max_age / 2);

	/* We may start before the table is old enough for the server to choose an aggressive vacuum. */
	params->freeze_table_age = against_wraparound ? 0 : settings->freeze_table_age;
	params->multixact_freeze_table_age = settings->multixact_freeze_table_age;
	params->is_wraparound = against_wraparound;
}

static Finding
gather(Job *job, SchedulingFacts *facts, TableSettings *settings)
{
	Finding finding;

	StartTransactionCommand();
	finding = facts_gather(&job->target, facts, settings);
	CommitTransactionCommand();
	MemoryContextSwitchTo(job_memory);
	return finding;
}

/* Judges what the vacuum has gained, so that one in vain is not repeated at once. */
static void
review(Job *job, const SchedulingFacts *before)
{
	SchedulingFacts after;
	TableSettings settings;
	bool known = gather(job, &after, &settings) == FINDING_FACTS;

	job->last = policy_review(&job->last, job->need.reason, before, known ? &after : NULL,
							  job->totals.tuples_removed, scheduler_naptime);
}

/* The table is not named, so no warning is logged if it is locked or gone. */
static bool
maintain_target(Job *job, const Maintenance *maintenance)
{
	return maintain_table(makeVacuumRelation(NULL, job->target.table, NIL), maintenance,
						  &job->totals);
}

/* Returns false if the table was locked or gone. */
static bool
vacuum_target(Job *job, const SchedulingFacts *facts, const TableSettings *settings)
{
	bool against_wraparound = policy_is_wraparound(job->need.reason);
	Maintenance maintenance = maintain_defaults();
	EngineOptions *options = &maintenance.engine;

	forced_for_vacuum();
	maintenance.engine_only = true;
	options->params.options = VACOPT_VACUUM | VACOPT_PROCESS_MAIN | VACOPT_SKIP_LOCKED;
	options->params.COMPAT_LOG_MIN_DURATION = settings->log_min_duration;
	if (!scheduler_truncate)
		options->params.truncate = VACOPTVALUE_DISABLED;
	set_freeze_ages(&options->params, settings, against_wraparound);
	poll_budget(&options->cost);
	options->poll = poll_budget;

	/* A cancellation loses all deferred pruning, and this table's vacuums have been cancelled. */
	if (job->times_given_way > 0)
		options->write_once = false;

	announce(job, "VACUUM");
	if (!maintain_target(job, &maintenance))
		return false;
	job->vacuumed = true;
	review(job, facts);
	return true;
}

/* Returns false if the table was locked. */
static bool
analyze_target(Job *job, const TableSettings *settings)
{
	const Target *target = &job->target;
	Maintenance maintenance = maintain_defaults();
	TimestampTz started = GetCurrentTimestamp();
	PGRUsage usage;

	pg_rusage_init(&usage);
	forced_for_analyze(budget_for_analyze(slots_own_number(), &job->need));
	announce(job, "ANALYZE");

	maintenance.engine.params.options = VACOPT_ANALYZE | VACOPT_SKIP_LOCKED;
	job->analyzed = maintain_target(job, &maintenance);

	if (job->analyzed && settings->log_min_duration >= 0 &&
		TimestampDifferenceExceeds(started, GetCurrentTimestamp(), settings->log_min_duration))
		ereport(LOG, errmsg("automatic analyze of table \"%s.%s.%s\"\nsystem usage: %s",
							NameStr(target->database_name), NameStr(target->schema_name),
							NameStr(target->table_name), pg_rusage_show(&usage)));
	return job->analyzed;
}

/* Takes the lock for the session.  Returns false if it could not be had in time. */
static bool
queue_for_lock(LockRelId *table)
{
	volatile bool obtained = true;

	forced_brief_lock_waits(true);
	StartTransactionCommand();
	PG_TRY();
	{
		LockRelationIdForSession(table, ShareUpdateExclusiveLock);

		/* The time may have run out just as the lock was granted. */
		CHECK_FOR_INTERRUPTS();
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_LOCK_NOT_AVAILABLE)
			PG_RE_THROW();
		HOLD_INTERRUPTS();
		AbortCurrentTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
		obtained = false;
	}
	PG_END_TRY();
	forced_brief_lock_waits(false);
	return obtained;
}

static void
set_freezing(Job *job, bool freezing)
{
	job->freezing = freezing;
	forced_deadlock_checks(freezing);
	slots_publish(job);
}

/*
 * The queue's entry may be old, so the table is judged again.  Returns
 * OUTCOME_DONE if the job is to go on, whether or not a vacuum was needed.
 */
static Outcome
vacuum_if_due(Job *job, TableSettings *settings)
{
	SchedulingFacts facts;
	Finding finding = gather(job, &facts, settings);
	Need need;

	if (finding == FINDING_LOCKED || finding == FINDING_LOCKED_AND_OLD)
		return OUTCOME_LOCKED;
	if (finding != FINDING_FACTS)
		return OUTCOME_NOT_DUE;

	need = policy_assess(&facts, &job->last);
	if (!need.vacuum && !need.analyze)
		return OUTCOME_NOT_DUE;
	job->need = need;
	set_freezing(job, policy_is_wraparound(need.reason));

	return !need.vacuum || vacuum_target(job, &facts, settings) ? OUTCOME_DONE : OUTCOME_LOCKED;
}

static Outcome
work(Job *job)
{
	LockRelId table = {.relId = job->target.table, .dbId = MyDatabaseId};
	bool queues = job->freezing;
	TableSettings settings;
	Outcome outcome;

	if (queues && !queue_for_lock(&table))
		return OUTCOME_LOCKED;
	outcome = vacuum_if_due(job, &settings);
	if (queues)
		UnlockRelationIdForSession(&table, ShareUpdateExclusiveLock);
	if (outcome != OUTCOME_DONE)
		return outcome;

	if (job->vacuumed)
	{
		StartTransactionCommand();
		horizon_update();
		CommitTransactionCommand();
		MemoryContextSwitchTo(job_memory);
	}

	set_freezing(job, false);
	if (job->need.analyze && !analyze_target(job, &settings) && !job->vacuumed)
		return OUTCOME_LOCKED;
	return OUTCOME_DONE;
}

void
job_run(Job *job)
{
	MemoryContext caller_memory = CurrentMemoryContext;

	Assert(state_runs_in(PROCESS_JOB) && job->target.database == MyDatabaseId);
	Assert(!IsTransactionState());
	job_memory = AllocSetContextCreate(TopMemoryContext, "pg_upkeep job", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(job_memory);

	job->outcome = work(job);

	debug_query_string = NULL;
	MemoryContextSwitchTo(caller_memory);
	MemoryContextDelete(job_memory);
}
