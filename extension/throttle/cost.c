/*
 * cost.c
 *	  One cost budget for several processes.
 *
 * Index code sleeps in the server's vacuum_delay_point(), so all processes use
 * the server's cost accounting.  The server's way of sharing a balance lets
 * processes sleep at the same time, which multiplies the budget by their number.
 * Here each keeps its own balance, and sleeps longer by the number that are busy.
 */
#include "postgres.h"

#include <math.h>

#include "commands/vacuum.h"
#include "miscadmin.h"

#include "throttle/cost.h"

/*
 * What the last table left unpaid, without which many small tables would escape the
 * delay.  It is kept here because each of the server's own vacuums resets the balance.
 */
static int unpaid_cost;

CostBudget
cost_from_settings(void)
{
	return (CostBudget){VacuumCostDelay, VacuumCostLimit};
}

void
cost_restore(void)
{
	VacuumUpdateCosts();
}

void
cost_init_shared(CostShared *shared)
{
	pg_atomic_init_u32(&shared->delay_microseconds, 0);
	pg_atomic_init_u32(&shared->limit, 1);
}

void
cost_publish(CostShared *shared, CostBudget budget)
{
	pg_atomic_write_u32(&shared->limit, Max(budget.limit, 1));
	pg_atomic_write_u32(&shared->delay_microseconds, (uint32) ceil(budget.delay * 1000));
}

CostBudget
cost_read(CostShared *shared)
{
	return (CostBudget){pg_atomic_read_u32(&shared->delay_microseconds) / 1000.0,
						(int) pg_atomic_read_u32(&shared->limit)};
}

void
cost_begin(void)
{
	VacuumCostBalance += unpaid_cost;
	unpaid_cost = 0;
	VacuumSharedCostBalance = NULL;
}

void
cost_take_share(CostBudget budget, uint32 sharers)
{
	vacuum_cost_limit = budget.limit;
	vacuum_cost_delay = budget.delay * Max(sharers, 1);
	VacuumCostActive = vacuum_cost_delay > 0;
}

void
cost_end(void)
{
	VacuumCostActive = false;
	unpaid_cost = VacuumCostBalance;
	VacuumCostBalance = 0;
}
