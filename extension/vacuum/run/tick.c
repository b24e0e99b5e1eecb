/*
 * tick.c
 *	  The call that every loop of a vacuum makes now and then, and its pauses.
 *
 * Each process looks at the failsafe and takes its share of the cost budget.  The
 * leader also lets its workers' errors through, publishes the budget, and updates
 * the progress view.  No caller relies on a tick for a decision: it asks the module
 * concerned.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "throttle/index_brake.h"
#include "throttle/nap.h"
#include "vacuum/run/tick.h"

#define PAGES_BETWEEN_CHECKS 64

void
tick_init(Tick *tick, Failsafe *failsafe, Throttle *throttle)
{
	*tick = (Tick){.failsafe = failsafe, .throttle = throttle};
}

void
tick_lead(Tick *tick, LeaderDuties duties)
{
	tick->is_leader = true;
	tick->duties = duties;
}

static void
publish(Tick *tick)
{
	LeaderDuties *duties = &tick->duties;

	if (duties->poll != NULL)
		duties->poll(&duties->cost);
	throttle_set_budget(tick->throttle, duties->cost);
	progress_update(duties->progress);
}

void
tick_check(Tick *tick)
{
	const LeaderDuties *duties = &tick->duties;

	Assert(InterruptHoldoffCount == 0);
	tick->pages_until_check = PAGES_BETWEEN_CHECKS;
	failsafe_check(tick->failsafe);

	if (tick->is_leader)
	{
		failsafe_announce(tick->failsafe, duties->position,
						  progress_index_rounds(duties->progress));
		launch_poll(duties->launch);
		publish(tick);
	}
	throttle_take_share(tick->throttle);

	/* Every wait for another process or for a pin ends in a check. */
	throttle_note_idle(tick->throttle);
}

void
tick_sleep(Tick *tick, long milliseconds, uint32 wait_event)
{
	nap(milliseconds, wait_event);
	tick_check(tick);
}

static void
pause_as_asked(Tick *tick)
{
	uint32 wait_event;
	long milliseconds;

	while ((milliseconds = throttle_pause(tick->throttle, &wait_event)) > 0)
	{
		TimestampTz started = GetCurrentTimestamp();

		tick_sleep(tick, milliseconds, wait_event);
		throttle_note_pause(tick->throttle, wait_event, GetCurrentTimestamp() - started);
	}
}

void
tick_between_pages(Tick *tick)
{
	throttle_tend_wal(tick->throttle, false);
	if (--tick->pages_until_check <= 0)
		tick_check(tick);
	failsafe_obey(tick->failsafe);

	/* Under a cost delay the next check may be a long way off. */
	if (VacuumCostActive)
	{
		failsafe_check(tick->failsafe);
		throttle_take_share(tick->throttle);
	}
	throttle_pay_cost(tick->throttle);
	pause_as_asked(tick);
}

void
tick_last(Tick *tick)
{
	Assert(tick->is_leader);
	tick_check(tick);
	throttle_pay_cost(tick->throttle);
	throttle_charge_rest(tick->throttle);
	pause_as_asked(tick);
	throttle_stop_compressing(tick->throttle);
	throttle_remember(tick->throttle);
}

bool
tick_within_index(Tick *tick)
{
	throttle_tend_wal(tick->throttle, VacuumCostActive);
	failsafe_check(tick->failsafe);
	if (tick->is_leader)
	{
		launch_poll_quietly(tick->duties.launch);
		publish(tick);
	}
	return index_brake_poll(tick->throttle);
}
