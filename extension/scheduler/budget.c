/*
 * budget.c
 *	  Says how fast each running job may go: its cost budget, its pace and its WAL.
 *
 * The launcher does this, because it can reload the configuration at any time,
 * and a vacuum in parallel mode cannot.
 */
#include "postgres.h"

#include <math.h>

#include "postmaster/autovacuum.h"

#include "scheduler/budget.h"
#include "scheduler/hours.h"
#include "scheduler/settings.h"
#include "scheduler/slots.h"
#include "scheduler/urgency.h"
#include "throttle/brake.h"
#include "throttle/pacer.h"

typedef struct Allowance
{
	CostShared cost;
	PaceGauge pace;
	pg_atomic_uint32 effort; /* percent */
} Allowance;

static struct
{
	WalClock wal_clock;
	Allowance of_slot[SLOTS];
} *allowances;

/* In a worker, the limit of the whole budget when it started. */
static int whole_limit;

static void
initialize_allowances(void)
{
	wal_clock_init(&allowances->wal_clock);
	for (int i = 0; i < SLOTS; i++)
	{
		cost_init_shared(&allowances->of_slot[i].cost);
		pace_gauge_init(&allowances->of_slot[i].pace);
		pg_atomic_init_u32(&allowances->of_slot[i].effort, 0);
	}
}

const SharedPart budget_part = {sizeof(*allowances), (void **) &allowances, initialize_allowances};

/* Autovacuum's settings and a table's parameters both say -1 where a more general value applies. */
static CostBudget
override(CostBudget general, CostBudget specific)
{
	return (CostBudget){specific.delay >= 0 ? specific.delay : general.delay,
						specific.limit > 0 ? specific.limit : general.limit};
}

static CostBudget
whole_budget(void)
{
	return override(cost_from_settings(),
					(CostBudget){autovacuum_vac_cost_delay, autovacuum_vac_cost_limit});
}

/* Autovacuum goes by the settings of a manual vacuum where its own say -1. */
static bool
cost_is_chosen(void)
{
	return settings_is_chosen("autovacuum_vacuum_cost_delay") ||
		   settings_is_chosen("autovacuum_vacuum_cost_limit") ||
		   settings_is_chosen("vacuum_cost_limit");
}

static void
allow(Allowance *allowance, const Job *job, int sharers, bool quiet)
{
	CostBudget cost = override(whole_budget(), job->need.own_cost);
	double effort = quiet ? 1 : urgency_effort(job);

	if (policy_shares_budget(&job->need))
	{
		cost.limit = Max(cost.limit / sharers, 1);
		if (scheduler_takes_all() && job->max_slowdown > 0 && !cost_is_chosen())
			cost.delay = 0;
	}
	cost.delay *= 1 - effort;
	cost_publish(&allowance->cost, cost);
	pg_atomic_write_u32(&allowance->effort, (uint32) rint(100 * effort));
	pg_atomic_write_u32(&allowance->pace.least_limit,
						(uint32) rint(job->max_slowdown + effort * (100 - job->max_slowdown)));
}

void
budget_divide_for(int slot_number, const Job *job)
{
	bool quiet = hours_contain_now(scheduler_quiet_hours);
	const Job *jobs[SLOTS] = {0};
	int sharers = 0;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	state_lock(LW_SHARED);
	for (int i = FIRST_JOB_SLOT; i < SLOTS; i++)
	{
		if (job != NULL && i == slot_number)
			jobs[i] = job;
		else if (slots_get(i)->ticket != 0)
			jobs[i] = &slots_get(i)->job;
		sharers += jobs[i] != NULL && policy_shares_budget(&jobs[i]->need);
	}

	for (int i = FIRST_JOB_SLOT; i < SLOTS; i++)
		if (jobs[i] != NULL)
			allow(&allowances->of_slot[i], jobs[i], sharers, quiet);
	state_unlock();
}

void
budget_divide(void)
{
	budget_divide_for(INSPECTOR_SLOT, NULL);
}

void
budget_join(int slot_number)
{
	Assert(state_runs_in(PROCESS_JOB));
	whole_limit = whole_budget().limit;
	pace_gauge_write(&allowances->of_slot[slot_number].pace, (Pace){1, PACE_OFF});
	pacer_use_gauge(&allowances->of_slot[slot_number].pace);
	if (scheduler_takes_all())
		brake_use_clock(&allowances->wal_clock);
}

JobPace
budget_pace_of(int slot_number)
{
	Allowance *allowance = &allowances->of_slot[slot_number];

	return (JobPace){(int) pg_atomic_read_u32(&allowance->pace.least_limit),
					 (int) pg_atomic_read_u32(&allowance->effort),
					 pace_gauge_read(&allowance->pace)};
}

CostBudget
budget_of(int slot_number)
{
	Assert(slot_number >= FIRST_JOB_SLOT && slot_number < SLOTS);
	return cost_read(&allowances->of_slot[slot_number].cost);
}

/* More jobs may start meanwhile, so it gets no more than its share when all workers are busy. */
CostBudget
budget_for_stock(int slot_number, const Need *need)
{
	CostBudget cost = budget_of(slot_number);

	if (policy_shares_budget(need))
		cost.limit = Max(Min(cost.limit, whole_limit / scheduler_max_workers), 1);
	return cost;
}
