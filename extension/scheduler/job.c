/*
 * job.c
 *	  Maintains one table for the scheduler.
 *
 * An ordinary job never waits for the table's lock.  A job against wraparound
 * does wait, like autovacuum, because any role can keep that lock busy with commands
 * that fail.  It waits only briefly, so that a table that stays locked holds no worker.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/catalog.h"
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
#include "scheduler/chores.h"
#include "scheduler/facts.h"
#include "scheduler/forced.h"
#include "scheduler/job.h"
#include "scheduler/orphans.h"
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
	finding = facts_gather(&job->target, job->scope, facts, settings);
	CommitTransactionCommand();
	MemoryContextSwitchTo(job_memory);
	return finding;
}

/* Judges what the job has gained, so that one in vain is not repeated at once. */
static void
review(Job *job, const SchedulingFacts *before)
{
	SchedulingFacts after;
	TableSettings settings;
	bool known = gather(job, &after, &settings) == FINDING_FACTS;
	int64 removed = Max(job->totals.tuples_removed, job->totals.items_freed);

	job->tolerated_dead_rows = -1;
	if (known && after.enabled && after.gauges[REASON_DEAD_ROWS].threshold >= 0)
		job->tolerated_dead_rows =
			policy_leeway(&after, REASON_DEAD_ROWS) + after.gauges[REASON_DEAD_ROWS].amount;

	/* The totals lack stock's work, and rows of a table without indexes that were pruned before. */
	if (known)
		removed = Max(removed, (int64) (before->gauges[REASON_DEAD_ROWS].amount -
										after.gauges[REASON_DEAD_ROWS].amount));
	job->last = policy_review(&job->last, job->need.reason, before, known ? &after : NULL, removed,
							  scheduler_naptime);
}

/*
 * The table is not named, so no warning is logged if it is locked or gone.  The engine
 * logs its own work, but the server does so only for autovacuum.
 */
static bool
maintain_target(Job *job, const Maintenance *maintenance, const TableSettings *settings)
{
	const Target *target = &job->target;
	bool vacuums = maintenance->engine.params.options & VACOPT_VACUUM;
	int log_after = vacuums ? settings->log_min_duration : settings->log_analyze_min_duration;
	TimestampTz started = GetCurrentTimestamp();
	PGRUsage usage;

	pg_rusage_init(&usage);
	forced_for_stock(budget_for_stock(slots_own_number(), &job->need));
	announce(job, vacuums ? "VACUUM" : "ANALYZE");
	if (!maintain_table(makeVacuumRelation(NULL, target->table, NIL), maintenance, &job->totals))
		return false;
	if (vacuums && job->totals.tables > 0)
		return true;

	if (log_after >= 0 && TimestampDifferenceExceeds(started, GetCurrentTimestamp(), log_after))
		ereport(LOG, errmsg("automatic %s of table \"%s.%s.%s\"\nsystem usage: %s",
							vacuums ? "vacuum" : "analyze", NameStr(target->database_name),
							NameStr(target->schema_name), NameStr(target->table_name),
							pg_rusage_show(&usage)));
	return true;
}

/* Returns false if the table was gone. */
static bool
vacuum_target(Job *job, const SchedulingFacts *facts, const TableSettings *settings)
{
	bool against_wraparound = policy_is_wraparound(job->need.reason);
	Maintenance maintenance = maintain_defaults();
	EngineOptions *options = &maintenance.engine;

	forced_for_vacuum();
	maintenance.engine_only = !scheduler_takes_all();
	options->params.options = VACOPT_VACUUM | VACOPT_PROCESS_MAIN | VACOPT_SKIP_LOCKED;
	options->params.COMPAT_LOG_MIN_DURATION = settings->log_min_duration;
	if (!scheduler_may_truncate() || job->need.brief)
		options->params.truncate = VACOPTVALUE_DISABLED;
	set_freeze_ages(&options->params, settings, against_wraparound);
	options->spares_free_space_map = scheduler_takes_all();
	poll_budget(&options->cost);
	options->poll = poll_budget;

	/* A cancellation loses all deferred pruning, and this table's vacuums have been cancelled. */
	if (job->times_given_way > 0)
		options->write_once = false;

	if (!maintain_target(job, &maintenance, settings))
		return false;
	job->vacuumed = true;
	review(job, facts);
	return true;
}

/* Returns false if the table was locked. */
static bool
analyze_target(Job *job, const SchedulingFacts *facts, const TableSettings *settings)
{
	Maintenance maintenance = maintain_defaults();

	maintenance.engine.params.options = VACOPT_ANALYZE | VACOPT_SKIP_LOCKED;
	job->analyzed = maintain_target(job, &maintenance, settings);
	if (job->analyzed && job->need.reason == REASON_PARTITIONS)
		review(job, facts);
	else if (job->analyzed && !job->vacuumed && scheduler_takes_all())
		(void) chores_empty_pending_lists(job->target.table);
	MemoryContextSwitchTo(job_memory);
	return job->analyzed;
}

/* Takes the lock for the session, if it is free. */
static bool
try_for_lock(LockRelId *table)
{
	bool obtained;

	StartTransactionCommand();
	obtained = ConditionalLockRelationOid(table->relId, ShareUpdateExclusiveLock);
	if (obtained)
		LockRelationIdForSession(table, ShareUpdateExclusiveLock);
	CommitTransactionCommand();
	return obtained;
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
vacuum_if_due(Job *job, SchedulingFacts *facts, TableSettings *settings)
{
	Finding finding = gather(job, facts, settings);
	Need need;

	if (finding == FINDING_LOCKED || finding == FINDING_LOCKED_AND_OLD)
		return OUTCOME_LOCKED;
	if (finding != FINDING_FACTS)
		return OUTCOME_NOT_DUE;

	/* Only the launcher knows of this reason. */
	if (job->need.reason == REASON_COOLED_DOWN)
		facts->gauges[REASON_COOLED_DOWN] = job->need.gauge;
	need = policy_assess(facts, &job->last);
	need.hot = job->need.hot;
	need.brief = job->need.brief && !policy_is_wraparound(need.reason);
	if (need.drop || !(need.brief || job->only_vacuums ? need.vacuum : policy_has_remedy(&need)))
		return OUTCOME_NOT_DUE;
	job->need = need;
	forced_compression(need.pages);
	set_freezing(job, policy_is_wraparound(need.reason));

	return !need.vacuum || vacuum_target(job, facts, settings) ? OUTCOME_DONE : OUTCOME_LOCKED;
}

/* The lock is ours beforehand, because the server's vacuum would not say that it had skipped. */
static Outcome
vacuum_under_lock(Job *job, SchedulingFacts *facts, TableSettings *settings)
{
	Oid oid = job->target.table;
	LockRelId table = {.relId = oid, .dbId = IsSharedRelation(oid) ? InvalidOid : MyDatabaseId};
	Outcome outcome;

	if (!(job->freezing ? queue_for_lock(&table) : try_for_lock(&table)))
		return OUTCOME_LOCKED;
	outcome = vacuum_if_due(job, facts, settings);
	UnlockRelationIdForSession(&table, ShareUpdateExclusiveLock);
	return outcome;
}

static Outcome
work(Job *job)
{
	SchedulingFacts facts;
	TableSettings settings;
	Outcome outcome;

	if (job->need.drop)
		announce(job, "DROP TABLE");
	outcome =
		job->need.drop ? orphans_drop(&job->target) : vacuum_under_lock(job, &facts, &settings);
	if (outcome == OUTCOME_DONE && (job->vacuumed || job->need.drop))
	{
		StartTransactionCommand();
		horizon_update();
		CommitTransactionCommand();
	}
	MemoryContextSwitchTo(job_memory);
	set_freezing(job, false);
	if (outcome != OUTCOME_DONE || job->need.drop || job->need.brief || job->only_vacuums)
		return outcome;

	job->is_past_vacuum = true;
	if (job->need.analyze && !analyze_target(job, &facts, &settings) && !job->vacuumed)
		return OUTCOME_LOCKED;
	if (job->need.summarize && !job->vacuumed)
	{
		announce(job, "SUMMARIZE");
		if (!chores_summarize(job->target.table) && !job->analyzed)
			return OUTCOME_LOCKED;
	}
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

	forced_max_slowdown(job->max_slowdown);
	job->outcome = work(job);

	debug_query_string = NULL;
	MemoryContextSwitchTo(caller_memory);
	MemoryContextDelete(job_memory);
}
