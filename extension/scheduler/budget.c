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

static bool
shares_budget(const Slot *slot)
{
	return slot->ticket != 0 && policy_shares_budget(&slot->job.need);
}

void
budget_divide(void)
{
	CostBudget whole = whole_budget();
	bool quiet = hours_contain_now(scheduler_quiet_hours);
	int sharers = 0;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	state_lock(LW_SHARED);
	for (int i = FIRST_JOB_SLOT; i < SLOTS; i++)
		sharers += shares_budget(slots_get(i));

	for (int i = FIRST_JOB_SLOT; i < SLOTS; i++)
	{
		CostBudget share = override(whole, slots_get(i)->job.need.own_cost);

		if (shares_budget(slots_get(i)))
			share.limit = Max(whole.limit / Max(sharers, 1), 1);
		if (quiet)
			share.delay = 0;
		cost_publish(&shares[i], share);
	}
	state_unlock();
}

CostBudget
budget_of(int slot_number)
{
	Assert(slot_number >= FIRST_JOB_SLOT && slot_number < SLOTS);
	return cost_read(&shares[slot_number]);
}

/* More jobs may start meanwhile, so it gets no more than its share when all workers are busy. */
CostBudget
budget_for_analyze(int slot_number, const Need *need)
{
	CostBudget cost = budget_of(slot_number);

	if (policy_shares_budget(need))
		cost.limit = Max(Min(cost.limit, whole_budget().limit / scheduler_max_workers), 1);
	return cost;
}
