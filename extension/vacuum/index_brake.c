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
 * The timer's handler takes no lock, and stays away while the callback of the
 * index scan is deciding.  The server may change the balance at the same moment,
 * which at worst moves one sleep to the next delay point.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "vacuum/index_brake.h"

#define TICK_MILLISECONDS 1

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
static Vacuum *volatile braked_vacuum;
static volatile sig_atomic_t in_callback;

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
end_pause(void)
{
	if (!pausing)
		return;
	VacuumCostActive = usual.active && !VacuumFailsafeActive;
	vacuum_cost_delay = usual.delay;
	vacuum_cost_limit = usual.limit;
	VacuumCostPageHit = usual.page_hit;
	VacuumCostPageMiss = usual.page_miss;
	pausing = false;
}

/* Sets the cost variables and the timer. */
static void
decide(const Vacuum *vacuum)
{
	TimestampTz now = GetCurrentTimestamp();
	long milliseconds = 0;

	if (vacuum->brake != NULL && !pg_atomic_read_u32(&vacuum->shared->failsafe))
		milliseconds = Max(brake_pause_within_index(vacuum->brake),
						   TimestampDifferenceMilliseconds(now, cost_delay_ends));
	if (milliseconds > 0)
		begin_pause(milliseconds, now);
	enable_timeout_after(timer, (int) Max(milliseconds, TICK_MILLISECONDS));
}

/* The signal has ended a sleep.  One for the cost delay is made up for by a pause. */
static void
account_for_sleep(Vacuum *vacuum)
{
	TimestampTz now = GetCurrentTimestamp();

	if (pausing && now > cost_delay_ends + TICK_MILLISECONDS * 1000)
		vacuum->tally->braked_microseconds += now - Max(pause_began, cost_delay_ends);
	else if (!pausing)
		cost_delay_ends =
			now + (int64) (1000 * vacuum_cost_delay *
						   Min((double) VacuumCostBalance / vacuum_cost_limit, MAX_COST_DELAYS));
}

static void
tick(void)
{
	Vacuum *vacuum = braked_vacuum;

	if (vacuum == NULL || in_callback)
		return;
	if (*my_wait_event_info == WAIT_EVENT_VACUUM_DELAY)
		account_for_sleep(vacuum);
	end_pause();
	decide(vacuum);
}

bool
index_brake_poll(Vacuum *vacuum, void (*set_cost)(const Vacuum *))
{
	in_callback = true;
	pg_compiler_barrier();
	end_pause();
	set_cost(vacuum);
	if (braked_vacuum != NULL)
		decide(vacuum);
	pg_compiler_barrier();
	in_callback = false;

	/* A tick may have come after the decision, and been turned away. */
	if (braked_vacuum != NULL && !get_timeout_active(timer))
		enable_timeout_after(timer, TICK_MILLISECONDS);
	return pausing;
}

/* Also when the process exits, before it lets go of the memory that the handler reads. */
static void
stop(int code, Datum unused)
{
	braked_vacuum = NULL;
	in_callback = false;
	disable_timeout(timer, false);
	end_pause();
}

void
index_brake_run(Vacuum *vacuum, void (*work)(void *), void *argument)
{
	if (vacuum->brake == NULL)
	{
		work(argument);
		return;
	}

	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, tick);
	PG_ENSURE_ERROR_CLEANUP(stop, 0);
	{
		cost_delay_ends = 0;
		braked_vacuum = vacuum;
		enable_timeout_after(timer, TICK_MILLISECONDS);
		work(argument);
	}
	PG_END_ENSURE_ERROR_CLEANUP(stop, 0);
	stop(0, 0);
}
