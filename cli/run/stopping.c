/*
 * stopping.c
 *	  Says when the work must stop, for an interrupt or for the time limit.
 *
 * A program has one time limit and one runner, so the state is static.
 */
#include "postgres_fe.h"

#include "base/interrupt.h"
#include "base/units.h"
#include "base/wait.h"
#include "run/stopping.h"

/* How long each statement may take that sums up the work after the time limit. */
#define WRAP_UP_SECONDS 3.0

static bool is_wrapping_up;
static double advanced_at; /* when the tasks started, or a statement last ended in time */
static double abandon_at;  /* when to stop waiting for cancels, or 0 before the time limit */

static bool
is_late(void)
{
	double limit = time_limit();

	return limit != FOREVER &&
		   clock_seconds() >= (is_wrapping_up ? Max(limit, advanced_at + WRAP_UP_SECONDS) : limit);
}

bool
should_stop(void)
{
	return is_interrupted() || is_late();
}

/* The time counts from when we notice the limit, so the cancels are sent however late that is. */
bool
should_abandon(void)
{
	if (abandon_at == 0 && is_late())
		abandon_at = clock_seconds() + CANCEL_SECONDS;
	return abandon_at > 0 && clock_seconds() >= abandon_at;
}

void
begin_stoppable_work(void)
{
	abandon_at = 0;
	advanced_at = clock_seconds();
	stop_waits_when(should_stop);
}

void
end_stoppable_work(void)
{
	stop_waits_when(should_abandon);
}

void
allow_wrap_up(void)
{
	is_wrapping_up = true;
}

void
renew_wrap_up(void)
{
	if (!should_stop())
		advanced_at = clock_seconds();
}
