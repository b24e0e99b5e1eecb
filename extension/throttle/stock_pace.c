/*
 * stock_pace.c
 *	  Applies pg_upkeep.max_slowdown to the server's own VACUUM and ANALYZE.
 *
 * They can pause only at the server's delay points, just like an index, so they get a throttle
 * that has nothing but a pacer, and the timer of index_brake.c.  Its state is static, since the
 * timer may still fire while the process exits.
 */
#include "postgres.h"

#include "commands/vacuum.h"
#include "miscadmin.h"

#include "settings.h"
#include "throttle/index_brake.h"
#include "throttle/nap.h"
#include "throttle/stock_pace.h"

static ThrottleShared shared;
static Throttle throttle;
static bool is_running;
static bool was_suspended;
static PaceSummary total;

static void
begin_stretch(void)
{
	static int64 unused;

	throttle_init_shared(&shared);
	throttle_attach(&throttle, &shared, (ThrottleCounts){&unused, &unused});
}

/* The timer puts back the cost variables that it found, so they must be what the server will set.
 */
static void
start_timer(void)
{
	cost_restore();
	index_brake_start(&throttle, false);
}

static void
end_stretch(void)
{
	PaceSummary summary;

	index_brake_stop(&throttle);
	summary = pacer_remember(&shared.pacer);
	total.seconds += summary.seconds;
	total.last_reason = summary.last_reason;
	for (PaceReason reason = 0; reason < PACE_REASON_COUNT; reason++)
		total.paused_seconds[reason] += summary.paused_seconds[reason];
}

/* A small table may be done before the timer fires, so a run of them pauses only here. */
static void
pause_as_asked(void)
{
	uint32 wait_event;
	long milliseconds;

	while ((milliseconds = pacer_pause(&throttle.pacer, &wait_event)) > 0)
		nap(milliseconds, wait_event);
}

double
stock_pace_run(void (*work)(void *), void *argument, bool verbose)
{
	if (is_running || upkeep_max_slowdown == 0)
	{
		if (!is_running)
			pacer_recall(&shared.pacer); /* which only sets the gauge */
		work(argument);
		return 0;
	}

	total = (PaceSummary){0};
	was_suspended = false;
	begin_stretch();
	pause_as_asked();
	is_running = true;
	PG_TRY();
	{
		start_timer();
		work(argument);
	}
	PG_FINALLY();
	{
		is_running = false;
		end_stretch();
		VacuumCostActive = false;
		VacuumCostBalance = 0;
	}
	PG_END_TRY();

	/* The engine has reported on its tables, and little else may have been done. */
	if (verbose && (!was_suspended || pacer_paused_seconds(&total) > 0))
		ereport(INFO, errmsg_internal("%s", pacer_describe(&total)));
	return pacer_paused_seconds(&total);
}

void
stock_pace_suspend(void)
{
	if (!is_running)
		return;
	was_suspended = true;
	end_stretch();
}

void
stock_pace_resume(void)
{
	if (!is_running)
		return;
	begin_stretch();
	start_timer();
}
