/*
 * job.c
 *	  Vacuums and analyzes one table for the scheduler.
 *
 * An ordinary job never waits for the table's lock.  A job against wraparound
 * does, as autovacuum does: any role can keep that lock busy with commands that
 * fail.  It waits only briefly, so that a table that stays locked holds no worker.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "postmaster/autovacuum.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/backend_status.h"
#include "utils/memutils.h"
#include "utils/pg_rusage.h"
#include "utils/timestamp.h"

#include "command/maintain.h"
#include "compat/command.h"
#include "horizon/horizon.h"
#include "scheduler/budget.h"
#include "scheduler/facts.h"
#include "scheduler/settings.h"
#include "scheduler/worker.h"

#define FREEZING_LOCK_TIMEOUT "500ms"

static Slot *own_slot;

static void
poll_budget(CostBudget *cost)
{
	*cost = budget_of(own_slot);
}

static void
force_number(const char *name, double value)
{
	worker_force_setting(name, psprintf("%.10g", value));
}

static void
announce(const Job *job, const char *command)
{
	const Target *target = &job->target;

	/* Parallel workers show this too. */
	debug_query_string = MemoryContextStrdup(
		TopMemoryContext,
		psprintf("pg_upkeep: %s %s.%s (%s%s)", command, NameStr(target->schema_name),
				 NameStr(target->table_name), target->table != target->owner ? "TOAST, " : "",
				 policy_reason_name(job->need.reason)));
	SetCurrentStatementStartTimestamp();
	pgstat_report_activity(STATE_RUNNING, debug_query_string);
}

static void
set_freeze_ages(VacuumParams *params, const TableSettings *settings, bool against_wraparound)
{
	/* A table's own limit may be below the server's ages, and a vacuum must get it back under. */
	params->freeze_min_age = Min(settings->freeze_min_age, settings->freeze_max_age / 2);
	params->multixact_freeze_min_age =
		Min(settings->multixact_freeze_min_age, settings->multixact_freeze_max_age / 2);

	/* We come before the age at which the server would make the vacuum aggressive. */
	params->freeze_table_age = against_wraparound ? 0 : settings->freeze_table_age;
	params->multixact_freeze_table_age = settings->multixact_freeze_table_age;
	params->is_wraparound = against_wraparound;
}

static Finding
gather(Job *job, TableFacts *facts, TableSettings *settings)
{
	Finding finding;

	StartTransactionCommand();
	finding = facts_gather(&job->target, facts, settings);
	CommitTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);
	return finding;
}

static void
review(Job *job, const TableFacts *before)
{
	TableFacts after;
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
vacuum_target(Job *job, const TableFacts *facts, const TableSettings *settings)
{
	bool against_wraparound = policy_is_wraparound(job->need.reason);
	int affordable = policy_parallel_workers(max_worker_processes, scheduler_max_workers);
	Maintenance maintenance = maintain_defaults();
	EngineOptions *options = &maintenance.engine;

	force_number("max_parallel_maintenance_workers",
				 Min(max_parallel_maintenance_workers, affordable));
	if (autovacuum_work_mem != -1)
		force_number("maintenance_work_mem", autovacuum_work_mem);

	maintenance.engine_only = true;
	options->params.options = VACOPT_VACUUM | VACOPT_PROCESS_MAIN | VACOPT_SKIP_LOCKED;
	compat_set_vacuum_log_duration(&options->params, settings->log_min_duration);
	if (!scheduler_truncate)
		options->params.truncate = VACOPTVALUE_DISABLED;
	set_freeze_ages(&options->params, settings, against_wraparound);
	options->cost = budget_of(own_slot);
	options->poll = poll_budget;

	/* Deferred pruning is lost with a cancellation, and this table is prone to those. */
	if (job->times_given_way > 0)
		options->write_once = false;

	announce(job, "VACUUM");
	if (!maintain_target(job, &maintenance))
		return false;
	job->vacuumed = true;
	review(job, facts);
	return true;
}

/* The server's ANALYZE cannot follow a changing share, so it gets the least that is usual. */
static void
set_analyze_cost(const Job *job)
{
	CostBudget cost = budget_of(own_slot);
	int whole = autovacuum_vac_cost_limit > 0 ? autovacuum_vac_cost_limit : VacuumCostLimit;

	if (policy_shares_budget(&job->need))
		cost.limit = Max(Min(cost.limit, whole / scheduler_max_workers), 1);
	force_number("vacuum_cost_delay", cost.delay);
	force_number("vacuum_cost_limit", cost.limit);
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
	set_analyze_cost(job);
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

static void
publish(const Job *job)
{
	state_lock(LW_EXCLUSIVE);
	own_slot->job = *job;
	state_unlock();
}

/* Takes the lock for the session.  Returns false if it could not be had in time. */
static bool
queue_for_lock(LockRelId *table)
{
	volatile bool obtained = true;

	worker_force_setting("lock_timeout", FREEZING_LOCK_TIMEOUT);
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
	worker_force_setting("lock_timeout", "0");
	return obtained;
}

static void
set_freezing(Job *job, bool freezing)
{
	job->freezing = freezing;
	worker_check_for_deadlocks(freezing);
	publish(job);
}

/*
 * The queue's entry may be old, so the table is judged again.  Returns
 * OUTCOME_DONE if the job is to go on, whether or not a vacuum was needed.
 */
static Outcome
vacuum_if_due(Job *job, TableSettings *settings)
{
	TableFacts facts;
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
		MemoryContextSwitchTo(TopMemoryContext);
	}

	set_freezing(job, false);
	if (job->need.analyze && !analyze_target(job, &settings) && !job->vacuumed)
		return OUTCOME_LOCKED;
	return OUTCOME_DONE;
}

void
job_run(Slot *slot, Job *job)
{
	own_slot = slot;
	job->outcome = work(job);
}
