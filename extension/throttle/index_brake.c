/*
 * index_brake.c
 *	  Makes the code of an index obey the limits on WAL.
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

/* The upper byte of a wait event is its class. */
#define WAIT_CLASS_MASK 0xFF000000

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
static volatile TimestampTz pause_began;
static volatile TimestampTz cost_delay_ends;
static volatile CostVariables usual;

static void
begin_pause(long milliseconds, TimestampTz now)
{
	usual = (CostVariables){VacuumCostActive, vacuum_cost_delay, vacuum_cost_limit,
							VacuumCostPageHit, VacuumCostPageMiss};
	VacuumCostActive = true;
	vacuum_cost_delay = (double) milliseconds;
	vacuum_cost_limit = VacuumCostPageHit = VacuumCostPageMiss = 1;
	pause_began = now;
	pausing = true;
}

static void
end_pause(const Throttle *throttle)
{
	if (!pausing)
		return;
	VacuumCostActive = usual.active && !throttle_is_lifted(throttle);
	vacuum_cost_delay = usual.delay;
	vacuum_cost_limit = usual.limit;
	VacuumCostPageHit = usual.page_hit;
	VacuumCostPageMiss = usual.page_miss;
	pausing = false;
}

/* Sets the cost variables and the timer. */
static void
decide(const Throttle *throttle)
{
	TimestampTz now = GetCurrentTimestamp();
	long milliseconds = 0;

	if (throttle->brake != NULL && !throttle_is_lifted(throttle))
	{
		if (pgWalUsage.wal_bytes != wal_at_locked_sleep)
			milliseconds = brake_pause_within_index(throttle->brake);
		milliseconds = Max(milliseconds, TimestampDifferenceMilliseconds(now, cost_delay_ends));

		/* The ticks are far apart now, so the index must pause if its wait ends before the next. */
		if (backoff_milliseconds > TICK_MILLISECONDS)
			milliseconds = Max(milliseconds, TICK_MILLISECONDS);
	}
	if (milliseconds > 0)
		begin_pause(milliseconds, now);
	enable_timeout_after(timer, (int) Max(milliseconds, backoff_milliseconds));
}

/* Our signal has cut a sleep short.  If that was the user's cost delay, a pause repeats it. */
static void
account_for_sleep(Throttle *throttle)
{
	TimestampTz now = GetCurrentTimestamp();

	if (pausing && now > cost_delay_ends + TICK_MILLISECONDS * 1000)
		throttle_count_pause(throttle, now - Max(pause_began, cost_delay_ends));
	else if (!pausing)
		cost_delay_ends =
			now + (int64) (1000 * vacuum_cost_delay *
						   Min((double) VacuumCostBalance / vacuum_cost_limit, MAX_COST_DELAYS));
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
 * Each signal wakes the process, which two kinds of wait cannot bear often.  The server
 * panics after 1,000 sleeps for one spinlock, however short they were.  And with
 * log_lock_waits it logs a line each time.  During those the ticks grow further apart.
 */
static void
back_off(uint32 wait_event)
{
	if (wait_event == WAIT_EVENT_SPIN_DELAY || (wait_event & WAIT_CLASS_MASK) == PG_WAIT_LOCK)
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

static void
tick(void)
{
	Throttle *throttle = braked;
	uint32 wait_event = *my_wait_event_info;

	if (throttle == NULL || in_callback)
		return;
	if (wait_event == WAIT_EVENT_VACUUM_DELAY)
	{
		account_for_sleep(throttle);
		if (avoids_locks && handler_interrupted_lock_holder())
			wal_at_locked_sleep = pgWalUsage.wal_bytes;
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
	if (pausing)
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

/* This also runs when the process exits, before it detaches the memory that the handler reads. */
static void
stop(int code, Datum throttle)
{
	braked = NULL;
	in_callback = false;
	disable_timeout(timer, false);
	end_pause((Throttle *) DatumGetPointer(throttle));
}

void
index_brake_run(Throttle *throttle, bool avoids_locked_delays, void (*work)(void *), void *argument)
{
	if (throttle->brake == NULL)
	{
		work(argument);
		return;
	}

	Assert(braked == NULL && InterruptHoldoffCount == 0);
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, tick);
	PG_ENSURE_ERROR_CLEANUP(stop, PointerGetDatum(throttle));
	{
		avoids_locks = avoids_locked_delays;
		wal_at_locked_sleep = PG_UINT64_MAX;
		backoff_milliseconds = TICK_MILLISECONDS;
		cost_delay_ends = 0;
		braked = throttle;
		enable_timeout_after(timer, TICK_MILLISECONDS);
		work(argument);
	}
	PG_END_ENSURE_ERROR_CLEANUP(stop, PointerGetDatum(throttle));
	stop(0, PointerGetDatum(throttle));
}
