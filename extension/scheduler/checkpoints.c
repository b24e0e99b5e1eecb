/*
 * checkpoints.c
 *	  Tells the launcher when a checkpoint is near, and how long it will be until the next.
 *
 * Just before a checkpoint, most of a busy table's changed pages have their image in
 * the WAL and are still dirty.  Just after it, a vacuum pays for each of them again.
 */
#include "postgres.h"

#include "postmaster/bgwriter.h"
#include "utils/timestamp.h"

#include "early/early.h"
#include "scheduler/checkpoints.h"
#include "scheduler/settings.h"
#include "scheduler/state.h"

static bool is_near;
static TimestampTz near_since;
static double cycle_seconds;

bool
checkpoints_follow(void)
{
	bool was_near = is_near;
	TimestampTz now;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	is_near = scheduler_takes_all() && early_checkpoint_is_near();
	if (!is_near || was_near)
		return false;

	/* The amount of WAL may bring checkpoints sooner than the timeout does. */
	now = GetCurrentTimestamp();
	cycle_seconds = Min((double) (now - near_since) / USECS_PER_SEC, CheckPointTimeout);
	near_since = now;
	return true;
}

double
checkpoints_closing_cycle(void)
{
	return is_near ? Max(cycle_seconds, 0) : 0;
}
