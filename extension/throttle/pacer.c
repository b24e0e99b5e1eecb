/*
 * pacer.c
 *	  Makes the processes of a vacuum work and pause together, at the pace that pace.c decides.
 *
 * There is no leader here, since the vacuum's may be waiting for its workers.  Whichever
 * process finds that a look at the foreground is due takes it, and may call the end of the
 * step.  Each process then stops as soon as it can, and the pause counts from the last to do
 * so.  The first to wake begins the next step.
 *
 * A process flushes its WAL before it stops.  Otherwise another session's commit would do
 * that during the pause, and the harm would be taken for the server's usual speed.
 *
 * The shared state is behind a flag for which nobody waits, so that a signal handler may ask.
 * A process that finds the flag taken asks again a moment later.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "portability/instr_time.h"

#include "settings.h"
#include "throttle/pacer.h"

#define LOOK_MICROSECONDS 10000
#define FIRST_LOOK_MICROSECONDS 2000
#define RETRY_MICROSECONDS 200

/* A shorter time between two tables was spent on them.  After the longer one all is forgotten. */
#define GAP_MICROSECONDS 10000
#define STALE_MICROSECONDS 1000000

/* Pauses are cut into naps, between which the failsafe is checked. */
#define MAX_NAP_MICROSECONDS 100000

/* How much each step counts in the mean overrun, and the most that it can count for. */
#define OVERRUN_WEIGHT 0.1
#define MAX_OVERRUN_SECONDS 0.03

static PacerMemory remembered;
static PaceGauge *own_gauge;

static int64
now_in_microseconds(void)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	return (int64) INSTR_TIME_GET_MICROSEC(now);
}

void
pacer_use_gauge(PaceGauge *gauge)
{
	own_gauge = gauge;
}

static void
decide(PacerShared *shared)
{
	PacerMemory *memory = &shared->memory;
	double limit = shared->limit;

	if (shared->pace.reason == PACE_FAILSAFE)
		return;
	if (shared->gauge != NULL)
		limit = Max(limit, pg_atomic_read_u32(&shared->gauge->least_limit) / 100.0);
	shared->pace =
		pace_decide(&memory->history, limit, foreground_paced_vacuums(&memory->foreground));
	if (shared->gauge != NULL)
		pace_gauge_write(shared->gauge, shared->pace);
}

static void
look(PacerShared *shared, int64 now, bool was_pause)
{
	PacerMemory *memory = &shared->memory;
	PaceInterval interval = foreground_look(&memory->foreground, now);

	interval.was_pause = was_pause;
	if (was_pause)
		shared->summary.paused_seconds[shared->pace.reason] += interval.yield.seconds;
	else
		memory->worked_seconds += interval.yield.seconds;
	pace_observe(&memory->history, &interval);
	decide(shared);
}

/* Sets the time of the next look, or calls the end of the step. */
static void
plan_step(PacerShared *shared)
{
	PacerMemory *memory = &shared->memory;
	int64 looked_at = memory->foreground.looked_at;
	int64 left = memory->history.seconds > 0 ? LOOK_MICROSECONDS : FIRST_LOOK_MICROSECONDS;

	if (shared->pace.share < 1)
	{
		shared->planned_seconds = pace_step_seconds(shared->pace, memory->overrun_seconds);
		left =
			Min(left, (int64) ((shared->planned_seconds - memory->worked_seconds) * USECS_PER_SEC));
	}
	else
		memory->worked_seconds = 0;

	pg_atomic_write_u64(&shared->next_look, left > 0 ? looked_at + left : 0);
}

void
pacer_recall(PacerShared *shared)
{
	PacerMemory *memory = &shared->memory;
	int64 now;

	shared->limit = upkeep_max_slowdown / 100.0;
	if (shared->limit == 0)
	{
		if (own_gauge != NULL)
			pace_gauge_write(own_gauge, (Pace){1, PACE_OFF});
		return;
	}

	(void) foreground_pause_event();
	now = now_in_microseconds();
	*shared = (PacerShared){.limit = shared->limit, .gauge = own_gauge, .began_at = now, .step = 1};
	pg_atomic_init_u64(&shared->next_look, 0);
	pg_atomic_init_u32(&shared->flushers, 0);
	pg_atomic_init_flag(&shared->is_taken);
	if (now - remembered.left_at < STALE_MICROSECONDS)
		*memory = remembered;
	if (now - memory->left_at > GAP_MICROSECONDS)
	{
		if (memory->left_at != 0)
			memory->worked_seconds +=
				(double) (memory->left_at - memory->foreground.looked_at) / USECS_PER_SEC;
		(void) foreground_look(&memory->foreground, now);
	}
	decide(shared);
	plan_step(shared);
}

PaceSummary
pacer_remember(PacerShared *shared)
{
	if (shared->limit == 0)
		return (PaceSummary){.last_reason = PACE_OFF};

	remembered = shared->memory;
	remembered.left_at = now_in_microseconds();
	shared->summary.seconds = (double) (remembered.left_at - shared->began_at) / USECS_PER_SEC;
	shared->summary.last_reason = shared->pace.reason;

	/* The next table must not pay for work under the failsafe. */
	if (shared->pace.reason == PACE_FAILSAFE)
		remembered = (PacerMemory){0};
	return shared->summary;
}

Pacer
pacer_attach(PacerShared *shared)
{
	if (shared->limit == 0)
		return (Pacer){.shared = NULL};
	(void) foreground_pause_event();
	return (Pacer){.shared = shared};
}

/* Every process comes here, so a process that has the flag now will say so itself. */
void
pacer_lift(Pacer *pacer)
{
	PacerShared *shared = pacer->shared;

	pacer->shared = NULL;
	if (shared == NULL || !pg_atomic_test_set_flag(&shared->is_taken))
		return;
	shared->pace = (Pace){1, PACE_FAILSAFE};
	if (shared->gauge != NULL)
		pace_gauge_write(shared->gauge, shared->pace);
	pg_atomic_clear_flag(&shared->is_taken);
}

static int64
read_next_look(PacerShared *shared)
{
	return (int64) pg_atomic_read_u64(&shared->next_look);
}

int64
pacer_time_to_work(Pacer *pacer)
{
	PacerShared *shared = pacer->shared;
	int64 now = now_in_microseconds();
	int64 next_look = read_next_look(shared);

	if (next_look != 0 && now >= next_look && pg_atomic_test_set_flag(&shared->is_taken))
	{
		if (read_next_look(shared) == next_look)
		{
			look(shared, now_in_microseconds(), false);
			plan_step(shared);
		}
		next_look = read_next_look(shared);
		pg_atomic_clear_flag(&shared->is_taken);
	}
	return next_look == 0 ? 0 : Max(next_look - now, RETRY_MICROSECONDS);
}

/* The step has lasted until now, and the pause begins anew. */
static void
note_stop(PacerShared *shared, int64 now)
{
	double pause;

	look(shared, now, false);
	pause = pace_pause_seconds(shared->pace, shared->memory.worked_seconds);
	shared->resume_at = now + (int64) (pause * USECS_PER_SEC);
}

static void
begin_step(PacerShared *shared, int64 now)
{
	PacerMemory *memory = &shared->memory;
	double overrun = Min(memory->worked_seconds - shared->planned_seconds, MAX_OVERRUN_SECONDS);

	memory->overrun_seconds += OVERRUN_WEIGHT * (Max(overrun, 0) - memory->overrun_seconds);
	look(shared, now, true);
	memory->worked_seconds = 0;
	shared->step++;
	plan_step(shared);
	Assert(read_next_look(shared) != 0);
}

int64
pacer_time_to_pause(Pacer *pacer)
{
	PacerShared *shared = pacer->shared;
	int64 left = 0;

	if (!pg_atomic_test_set_flag(&shared->is_taken))
		return RETRY_MICROSECONDS;
	if (read_next_look(shared) == 0)
	{
		int64 now = now_in_microseconds();

		if (pacer->stopped_in_step != shared->step)
			note_stop(shared, now);
		pacer->stopped_in_step = shared->step;
		left = Max(shared->resume_at - now, 0);
		if (left == 0 && pg_atomic_read_u32(&shared->flushers) > 0)
			left = RETRY_MICROSECONDS;
		if (left == 0)
			begin_step(shared, now);
	}
	pg_atomic_clear_flag(&shared->is_taken);
	return Min(left, MAX_NAP_MICROSECONDS);
}

bool
pacer_has_stopped(const Pacer *pacer)
{
	return pacer->stopped_in_step == ((volatile PacerShared *) pacer->shared)->step;
}

bool
pacer_spares_disk(const Pacer *pacer)
{
	const volatile PacerShared *shared = pacer->shared;

	return shared->pace.share < 1 && foreground_uses_disk(&shared->memory.foreground);
}

/* No step begins meanwhile.  An error leaves the count too high, but it also ends the vacuum. */
static void
flush_and_stop(Pacer *pacer)
{
	pg_atomic_fetch_add_u32(&pacer->shared->flushers, 1);

	/* Earlier tables of this step may have left WAL too. */
	XLogFlush(Max(XactLastRecEnd, XactLastCommitEnd));
	(void) pacer_time_to_pause(pacer);
	pg_atomic_fetch_sub_u32(&pacer->shared->flushers, 1);
}

long
pacer_pause(Pacer *pacer, uint32 *wait_event)
{
	int64 microseconds;

	if (pacer->shared == NULL || pacer_time_to_work(pacer) > 0)
		return 0;

	if (!pacer_has_stopped(pacer))
		flush_and_stop(pacer);
	microseconds = pacer_time_to_pause(pacer);
	*wait_event = foreground_pause_event();
	return (long) ((microseconds + 999) / 1000);
}

double
pacer_paused_seconds(const PaceSummary *summary)
{
	double sum = 0;

	for (PaceReason reason = 0; reason < PACE_REASON_COUNT; reason++)
		sum += summary->paused_seconds[reason];
	return sum;
}

/* The reason is that of most of the pauses. */
char *
pacer_describe(const PaceSummary *summary)
{
	PaceReason reason = summary->last_reason;
	double paused = pacer_paused_seconds(summary);

	for (PaceReason each = 0; each < PACE_REASON_COUNT; each++)
		if (summary->paused_seconds[each] > summary->paused_seconds[reason])
			reason = each;
	if (summary->last_reason == PACE_FAILSAFE)
		reason = PACE_FAILSAFE;
	return psprintf("pg_upkeep: pace: %.0f%% of full speed (%s), %.3f s of pauses",
					paused > 0 ? 100 * (1 - paused / summary->seconds) : 100.0,
					pace_reason_name(reason), paused);
}
