/*
 * budget.c
 *	  Divides autovacuum's cost budget among the running jobs.
 *
 * The launcher does this, because it can reload the configuration at any time,
 * and a vacuum in parallel mode cannot.
 */
#include "postgres.h"

#include "postmaster/autovacuum.h"

#include "scheduler/budget.h"
#include "scheduler/hours.h"
#include "scheduler/settings.h"
#include "scheduler/slots.h"
#include "scheduler/urgency.h"

/* The share of each slot's job. */
static CostShared *shares;

static void
initialize_shares(void)
{
	for (int i = 0; i < SLOTS; i++)
		cost_init_shared(&shares[i]);
}

const SharedPart budget_part = {SLOTS * sizeof(*shares), (void **) &shares, initialize_shares};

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

void
budget_divide_for(int slot_number, const Job *job)
{
	CostBudget whole = whole_budget();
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
	{
		CostBudget share;

		if (jobs[i] == NULL)
			continue;
		share = override(whole, jobs[i]->need.own_cost);
		if (policy_shares_budget(&jobs[i]->need))
			share.limit = Max(whole.limit / Max(sharers, 1), 1);
		share.delay *= quiet ? 0 : 1 - urgency_effort(jobs[i]);
		cost_publish(&shares[i], share);
	}
	state_unlock();
}

void
budget_divide(void)
{
	budget_divide_for(INSPECTOR_SLOT, NULL);
}

CostBudget
budget_of(int slot_number)
{
	Assert(slot_number >= FIRST_JOB_SLOT && slot_number < SLOTS);
	return cost_read(&shares[slot_number]);
}

/* More jobs may start meanwhile, so it gets no more than its share when all workers are busy. */
CostBudget
budget_for_stock(int slot_number, const Need *need)
{
	CostBudget cost = budget_of(slot_number);

	if (policy_shares_budget(need))
		cost.limit = Max(Min(cost.limit, whole_budget().limit / scheduler_max_workers), 1);
	return cost;
}
