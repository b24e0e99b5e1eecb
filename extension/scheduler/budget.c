/*
 * budget.c
 *	  Divides autovacuum's cost budget among the running jobs.
 *
 * The launcher does this, because it can reload the configuration at any time,
 * and a vacuum in parallel mode cannot.
 */
#include "postgres.h"

#include <math.h>
#include <time.h>

#include "miscadmin.h"
#include "pgtime.h"
#include "postmaster/autovacuum.h"

#include "scheduler/budget.h"
#include "scheduler/hours.h"
#include "scheduler/settings.h"

static bool
in_quiet_hours(void)
{
	pg_time_t now = (pg_time_t) time(NULL);
	const struct pg_tm *local = pg_localtime(&now, session_timezone);

	return local != NULL &&
		   hours_contain(scheduler_quiet_hours, local->tm_hour * MINS_PER_HOUR + local->tm_min);
}

static bool
shares_budget(const Slot *slot)
{
	return slot->ticket != 0 && policy_shares_budget(&slot->job.need);
}

void
budget_divide(void)
{
	double delay = autovacuum_vac_cost_delay >= 0 ? autovacuum_vac_cost_delay : VacuumCostDelay;
	int limit = autovacuum_vac_cost_limit > 0 ? autovacuum_vac_cost_limit : VacuumCostLimit;
	bool quiet = in_quiet_hours();
	int sharers = 0;

	state_lock(LW_SHARED);
	for (int i = INSPECTOR_SLOT + 1; i < SLOTS; i++)
		sharers += shares_budget(&scheduler_state->slots[i]);

	for (int i = INSPECTOR_SLOT + 1; i < SLOTS; i++)
	{
		Slot *slot = &scheduler_state->slots[i];
		CostBudget own = slot->job.need.own_cost;
		CostBudget share = {own.delay >= 0 ? own.delay : delay, own.limit > 0 ? own.limit : limit};

		if (shares_budget(slot))
			share.limit = Max(limit / Max(sharers, 1), 1);
		pg_atomic_write_u32(&slot->cost_limit, share.limit);
		pg_atomic_write_u32(&slot->cost_delay_microseconds,
							quiet ? 0 : (uint32) ceil(share.delay * 1000));
	}
	state_unlock();
}

/* Takes no lock. */
CostBudget
budget_of(Slot *slot)
{
	return (CostBudget){pg_atomic_read_u32(&slot->cost_delay_microseconds) / 1000.0,
						(int) pg_atomic_read_u32(&slot->cost_limit)};
}
