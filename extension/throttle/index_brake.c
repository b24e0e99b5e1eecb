/*
 * index_brake.c
 *	  Makes the code of an index obey the limits on WAL, and any of the server's code keep the pace.
 *
 * An index can pause only in the server's vacuum_delay_point(), which sleeps as
 * the cost variables say.  Much of its work calls nothing of ours that could set
 * them: GIN's pending list, the deletion of empty pages, and every cleanup.  So a
 * timer asks the brake each millisecond.  While a pause is due, the variables are
 * set so that any access to a buffer buys a sleep, and the timer is set to the
 * end of the pause, where its signal cuts that sleep short.
 *
 * Two of the server's delay points are passed with a buffer lock held.  A hash
 * index has no other, so it pauses there.  GIN has one where it reads its pending
 * list.  We can tell which delay point the server chose only once it is asleep, so
 * after one such sleep GIN gets no more pauses until it writes WAL again.
 *
 * The pace is there to spare other sessions, so its pauses must not hold a lock for long.
 * It asks only for short sleeps.  If the timer then finds the process in one, with no lock
 * held, the handler takes the whole pause right there: it has interrupted nothing but a sleep.
 * Otherwise each page gets a short sleep, as in ANALYZE's sample before PostgreSQL 19.
 *
 * The timer's handler takes no lock, and stays away while the callback of the
 * index scan is deciding.  The server may change the balance at the same moment,
 * which at worst moves one sleep to the next delay point.
 */
#include "postgres.h"

#include <math.h>

#include "commands/vacuum.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "throttle/index_brake.h"

#define TICK_MILLISECONDS 1
#define MAX_BACKOFF_MILLISECONDS 1000

/* The pace's short sleep is as long as autovacuum's default one. */
#define SHORT_SLEEP_MILLISECONDS 2

/* Other timeouts must wait while the handler sleeps. */
#define MAX_HANDLER_MILLISECONDS 100

/* The server never sleeps longer than this many times vacuum_cost_delay. */
#define MAX_COST_DELAYS 4

typedef struct CostVariables
{
	bool active;
	double delay;
	int limit;
	int page_hit;
	int page_miss;
} CostVariables;

static TimeoutId timer = MAX_TIMEOUTS;
static Throttle *volatile braked;
static volatile sig_atomic_t in_callback;

static volatile bool avoids_locks;
static volatile uint64 wal_at_locked_sleep;
static volatile int backoff_milliseconds;

static volatile bool pausing;
static volatile bool pausing_for_brake;
static volatile TimestampTz pause_began;
static volatile TimestampTz cost_delay_ends;
static volatile CostVariables usual;

/* The page costs are settings, which only a throttle with a brake has guarded. */
static void
begin_pause(const Throttle *throttle, long milliseconds, TimestampTz now)
{
	usual = (CostVariables){VacuumCostActive, vacuum_cost_delay, vacuum_cost_limit,
							VacuumCostPageHit, VacuumCostPageMiss};
	VacuumCostActive = true;
	vacuum_cost_delay = (double) milliseconds;
	vacuum_cost_limit = 1;
	if (throttle->brake != NULL)
		VacuumCostPageHit = VacuumCostPageMiss = 1;
	pause_began = now;
	pausing = true;
}

static bool
is_lifted(const Throttle *throttle)
{
	return throttle_is_lifted(throttle) || VacuumFailsafeActive;
}

static void
end_pause(const Throttle *throttle)
{
	if (!pausing)
		return;
	VacuumCostActive = usual.active && !is_lifted(throttle);
	vacuum_cost_delay = usual.delay;
	vacuum_cost_limit = usual.limit;
	VacuumCostPageHit = usual.page_hit;
	VacuumCostPageMiss = usual.page_miss;
	pausing = pausing_for_brake = false;
}

/* How long the user's cost delay would sleep for the present balance. */
static int64
cost_delay_microseconds(void)
{
	return (int64) (1000 * vacuum_cost_delay *
					Min((double) VacuumCostBalance / vacuum_cost_limit, MAX_COST_DELAYS));
}

static long
ask_brake(const Throttle *throttle)
{
	long milliseconds = 0;

	if (throttle->brake == NULL)
		return 0;
	if (pgWalUsage.wal_bytes != wal_at_locked_sleep)
		milliseconds = brake_pause_within_index(throttle->brake);

	/* The ticks are far apart now, so the index must pause if its wait ends before the next. */
	return backoff_milliseconds > TICK_MILLISECONDS ? Max(milliseconds, TICK_MILLISECONDS) :
													  milliseconds;
}

/* Returns the microseconds until the next tick, or 0 if the pace calls for a pause. */
static int64
ask_pacer(Throttle *throttle)
{
	Pacer *pacer = &throttle->pacer;
	int64 microseconds = (int64) MAX_BACKOFF_MILLISECONDS * 1000;

	if (pacer->shared != NULL)
	{
		if (pacer_has_stopped(pacer))
			(void) pacer_time_to_pause(pacer);
		microseconds = pacer_time_to_work(pacer);
	}
	return throttle->brake != NULL ? Min(microseconds, TICK_MILLISECONDS * 1000) : microseconds;
}

/*
 * Makes the next delay point sleep, even if no buffer is used before it, and for long enough
 * that a tick finds it there.  That sleep clears the balance, so we note what it would have cost.
 */
static void
begin_pause_for_pace(const Throttle *throttle, TimestampTz now)
{
	if (VacuumCostActive)
		cost_delay_ends = now + cost_delay_microseconds();
	begin_pause(throttle, 2L * SHORT_SLEEP_MILLISECONDS, now);
	VacuumCostBalance = 1;
}

/* Sets the cost variables and the timer. */
static void
decide(Throttle *throttle)
{
	TimestampTz now = GetCurrentTimestamp();
	long milliseconds = 0;
	int64 until_tick;

	if (is_lifted(throttle))
		pacer_lift(&throttle->pacer);
	else
	{
		milliseconds = ask_brake(throttle);
		pausing_for_brake = milliseconds > 0;
		milliseconds = Max(milliseconds, TimestampDifferenceMilliseconds(now, cost_delay_ends));
	}

	until_tick = milliseconds > 0 ? milliseconds * 1000 : ask_pacer(throttle);
	if (milliseconds > 0)
		begin_pause(throttle, milliseconds, now);
	else if (until_tick == 0)
	{
		begin_pause_for_pace(throttle, now);
		until_tick = 1000L * (pacer_has_stopped(&throttle->pacer) ? SHORT_SLEEP_MILLISECONDS :
																	TICK_MILLISECONDS);
	}
	enable_timeout_at(timer, now + Max(until_tick, backoff_milliseconds * 1000L));
}

/* Our signal has cut a sleep short.  If that was the user's cost delay, a pause repeats it. */
static void
account_for_sleep(Throttle *throttle)
{
	TimestampTz now = GetCurrentTimestamp();

	if (pausing_for_brake && now > cost_delay_ends + TICK_MILLISECONDS * 1000)
		throttle_count_pause(throttle, now - Max(pause_began, cost_delay_ends));
	else if (!pausing)
		cost_delay_ends = now + cost_delay_microseconds();
}

/* A sleep may also end without a tick.  The callback then finds that its pause has taken time. */
static void
account_for_past_sleep(Throttle *throttle)
{
	int64 microseconds = GetCurrentTimestamp() - Max(pause_began, cost_delay_ends);

	if (microseconds >= TICK_MILLISECONDS * 1000)
		throttle_count_pause(throttle, microseconds);
}

/*
 * Each signal wakes the process, which some kinds of wait cannot bear often.  The server
 * panics after 1,000 sleeps for one spinlock, however short they were.  With log_lock_waits
 * it logs a line each time.  And a truncation counts its wake-ups to know when to give up on
 * its lock.  During those the ticks grow further apart.
 */
static void
back_off(uint32 wait_event)
{
	if (wait_event == WAIT_EVENT_SPIN_DELAY || (wait_event & WAIT_CLASS_MASK) == PG_WAIT_LOCK ||
		wait_event == WAIT_EVENT_VACUUM_TRUNCATE)
		backoff_milliseconds = Min(2 * backoff_milliseconds, MAX_BACKOFF_MILLISECONDS);
	else
		backoff_milliseconds = TICK_MILLISECONDS;
}

/* Each lightweight lock holds interrupts off once, and so does the server's signal handler. */
static bool
handler_interrupted_lock_holder(void)
{
	return InterruptHoldoffCount > 1;
}

/* For the handler, when it has found the process asleep at a delay point. */
static void
pause_for_pace(Pacer *pacer)
{
	TimestampTz until = GetCurrentTimestamp() + MAX_HANDLER_MILLISECONDS * 1000L;
	int64 microseconds;

	if (pacer->shared == NULL || pacer_time_to_work(pacer) > 0)
		return;
	while ((microseconds = pacer_time_to_pause(pacer)) > 0 && !handler_interrupted_lock_holder() &&
		   !InterruptPending && GetCurrentTimestamp() < until)
	{
		pgstat_report_wait_start(foreground_pause_event());
		pg_usleep(Min(microseconds, until - GetCurrentTimestamp()));
		pgstat_report_wait_start(WAIT_EVENT_VACUUM_DELAY);
	}
}

static void
tick(void)
{
	Throttle *throttle = braked;
	uint32 wait_event = *my_wait_event_info;

	if (throttle == NULL || in_callback || proc_exit_inprogress)
		return;
	if (wait_event == WAIT_EVENT_VACUUM_DELAY)
	{
		account_for_sleep(throttle);
		if (avoids_locks && handler_interrupted_lock_holder())
			wal_at_locked_sleep = pgWalUsage.wal_bytes;
		if (!is_lifted(throttle))
			pause_for_pace(&throttle->pacer);
	}
	back_off(wait_event);
	end_pause(throttle);
	decide(throttle);
}

bool
index_brake_poll(Throttle *throttle)
{
	in_callback = true;
	pg_compiler_barrier();
	if (pausing_for_brake)
		account_for_past_sleep(throttle);
	end_pause(throttle);
	throttle_take_share(throttle);
	backoff_milliseconds = TICK_MILLISECONDS;
	if (braked != NULL)
		decide(throttle);
	pg_compiler_barrier();
	in_callback = false;

	/* A tick that came while in_callback was set did nothing, and did not set the timer again. */
	if (braked != NULL && !get_timeout_active(timer))
		enable_timeout_after(timer, TICK_MILLISECONDS);
	return pausing;
}

void
index_brake_start(Throttle *throttle, bool avoids_locked_delays)
{
	Assert(braked == NULL && InterruptHoldoffCount == 0);
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, tick);
	avoids_locks = avoids_locked_delays;
	wal_at_locked_sleep = PG_UINT64_MAX;
	backoff_milliseconds = TICK_MILLISECONDS;
	cost_delay_ends = 0;
	braked = throttle;
	enable_timeout_after(timer, TICK_MILLISECONDS);
}

void
index_brake_stop(Throttle *throttle)
{
	braked = NULL;
	in_callback = false;
	if (timer != MAX_TIMEOUTS)
		disable_timeout(timer, false);
	end_pause(throttle);
}

/* This also runs when the process exits, before it detaches the memory that the handler reads. */
static void
stop(int code, Datum throttle)
{
	index_brake_stop((Throttle *) DatumGetPointer(throttle));
}

void
index_brake_run(Throttle *throttle, bool avoids_locked_delays, void (*work)(void *), void *argument)
{
	if (throttle->brake == NULL && throttle->pacer.shared == NULL)
	{
		work(argument);
		return;
	}

	PG_ENSURE_ERROR_CLEANUP(stop, PointerGetDatum(throttle));
	{
		index_brake_start(throttle, avoids_locked_delays);
		work(argument);
	}
	PG_END_ENSURE_ERROR_CLEANUP(stop, PointerGetDatum(throttle));
	stop(0, PointerGetDatum(throttle));
}
