/*
 * crew.c
 *	  Runs a phase in the leader and its workers.
 *
 * Workers stay from one phase to the next, and keep their rings.  The leader
 * opens a phase and works on it; any worker may join while it is open; the
 * leader closes it when it finds no more work, and waits for those who joined.
 * So a phase is complete whatever number of workers started, and however late.
 *
 * Once a worker is ready (see launch.c), its error or its termination is raised
 * again in the leader by the server, and the leader's abort stops the others.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "storage/condition_variable.h"
#include "storage/spin.h"
#include "utils/inval.h"
#include "utils/pg_rusage.h"
#include "utils/wait_event.h"

#include "compat/vacuum.h"
#include "vacuum/run/crew.h"

#define LEADER_POLL_MILLISECONDS 100

/* How long workers that are forced on a table may take to start. */
#define FORCED_START_MILLISECONDS 10000

/* What a worker has used.  It writes this as it leaves. */
typedef struct Receipt
{
	bool is_written;
	int unpaid_cost;
	BufferUsage buffers;
	WalUsage wal;
	ProcessorTime time;
} Receipt;

struct CrewShared
{
	slock_t mutex; /* protects the next five */
	Phase phase;
	uint32 phase_number;
	bool phase_open;
	bool dismissed;
	int joined_workers;

	pg_atomic_uint32 busy_workers;
	pg_atomic_uint32 work_claimed;
	ConditionVariable phase_changed;
	ConditionVariable worker_changed;
	Receipt receipts[FLEXIBLE_ARRAY_MEMBER]; /* one for each worker */
};

struct Crew
{
	CrewShared *shared;
	const Terms *terms;
	Tick *tick;
	PhaseWork work;
	void *argument;

	/* Only in the leader. */
	Launch *launch;
	ProcessorTime workers_time;
};

Size
crew_shared_size(int seats)
{
	return offsetof(CrewShared, receipts) + (seats - 1) * sizeof(Receipt);
}

void
crew_init_shared(CrewShared *shared, int seats)
{
	memset(shared, 0, crew_shared_size(seats));
	SpinLockInit(&shared->mutex);
	pg_atomic_init_u32(&shared->busy_workers, 0);
	pg_atomic_init_u32(&shared->work_claimed, false);
	ConditionVariableInit(&shared->phase_changed);
	ConditionVariableInit(&shared->worker_changed);
}

Crew *
crew_attach(CrewShared *shared, const Terms *terms, Tick *tick, PhaseWork work, void *argument)
{
	Crew *crew = palloc(sizeof(Crew));

	*crew =
		(Crew){.shared = shared, .terms = terms, .tick = tick, .work = work, .argument = argument};
	return crew;
}

void
crew_note_claim(Crew *crew)
{
	pg_atomic_write_u32(&crew->shared->work_claimed, true);
}

/* The worker's side */

/* Waits for a phase that this worker has not seen.  Returns PHASE_NONE on dismissal. */
static Phase
join_next_phase(CrewShared *shared, uint32 *last_joined)
{
	uint32 wait_event = WaitEventExtensionNew("UpkeepNextPhase");
	Phase phase = PHASE_NONE;
	bool dismissed = false;

	for (;;)
	{
		SpinLockAcquire(&shared->mutex);
		dismissed = shared->dismissed;
		if (shared->phase_open && shared->phase_number != *last_joined)
		{
			phase = shared->phase;
			*last_joined = shared->phase_number;
			shared->joined_workers++;
			pg_atomic_fetch_add_u32(&shared->busy_workers, 1);
		}
		SpinLockRelease(&shared->mutex);

		if (dismissed || phase != PHASE_NONE)
			break;
		ConditionVariableSleep(&shared->phase_changed, wait_event);
	}
	ConditionVariableCancelSleep();
	return phase;
}

void
crew_serve(Crew *crew)
{
	CrewShared *shared = crew->shared;
	uint32 last_joined = 0;
	Phase phase;

	Assert(IsParallelWorker());
	InstrStartParallelQuery();
	while ((phase = join_next_phase(shared, &last_joined)) != PHASE_NONE)
	{
		crew->work(crew->argument, phase);

		/* This is a memory barrier, so the leader sees all that we wrote. */
		pg_atomic_fetch_sub_u32(&shared->busy_workers, 1);
		ConditionVariableSignal(&shared->worker_changed);
	}
}

void
crew_write_receipt(Crew *crew)
{
	Receipt *receipt = &crew->shared->receipts[ParallelWorkerNumber];
	PGRUsage usage;

	Assert(IsParallelWorker());
	compat_flush_worker_delay_time();
	InstrEndParallelQuery(&receipt->buffers, &receipt->wal);
	pg_rusage_init(&usage);
	receipt->time = (ProcessorTime){usage.ru.ru_utime, usage.ru.ru_stime};
	receipt->unpaid_cost = VacuumCostBalance;
	receipt->is_written = true;
}

/* The leader's side */

void
crew_lead(Crew *crew, Launch *launch)
{
	Assert(!IsParallelWorker());
	crew->launch = launch;
}

void
crew_launch(Crew *crew)
{
	if (!launch_is_possible(crew->launch))
		return;

	crew->shared->dismissed = false;
	throttle_stop_compressing(crew->tick->throttle);
	launch_workers(crew->launch);
	if (launch_is_active(crew->launch) && crew->terms->workers_forced)
		launch_await(crew->launch, FORCED_START_MILLISECONDS);
}

int
crew_workers(const Crew *crew)
{
	return launch_is_active(crew->launch) ? launch_workers_now(crew->launch) : -1;
}

static void
wait_for_workers(Crew *crew, bool (*done)(Crew *), long poll_milliseconds)
{
	while (!done(crew))
	{
		ConditionVariableTimedSleep(&crew->shared->worker_changed, poll_milliseconds,
									WaitEventExtensionNew("UpkeepWorkers"));
		tick_check(crew->tick);
	}
	ConditionVariableCancelSleep();
}

static bool
all_workers_left(Crew *crew)
{
	return pg_atomic_read_membarrier_u32(&crew->shared->busy_workers) == 0;
}

static bool
workers_have_begun(Crew *crew)
{
	CrewShared *shared = crew->shared;
	int joined;

	SpinLockAcquire(&shared->mutex);
	joined = shared->joined_workers;
	SpinLockRelease(&shared->mutex);

	return joined >= launch_ready_workers(crew->launch) &&
		   (pg_atomic_read_u32(&shared->work_claimed) || all_workers_left(crew));
}

void
crew_run(Crew *crew, Phase phase)
{
	CrewShared *shared = crew->shared;

	Assert(crew->launch != NULL && !shared->phase_open && all_workers_left(crew));
	pg_atomic_write_u32(&shared->work_claimed, false);
	SpinLockAcquire(&shared->mutex);
	shared->phase = phase;
	shared->phase_number++;
	shared->phase_open = true;
	shared->joined_workers = 0;
	SpinLockRelease(&shared->mutex);
	ConditionVariableBroadcast(&shared->phase_changed);

	/* On a tiny table the leader would otherwise be done before any worker arrives. */
	if (crew->terms->workers_forced && launch_is_active(crew->launch))
		wait_for_workers(crew, workers_have_begun, 1);

	crew->work(crew->argument, phase);

	SpinLockAcquire(&shared->mutex);
	shared->phase_open = false;
	SpinLockRelease(&shared->mutex);
	wait_for_workers(crew, all_workers_left, LEADER_POLL_MILLISECONDS);
}

static void
take_receipt(Crew *crew, Receipt *receipt)
{
	ProcessorTime *sum = &crew->workers_time;

	receipt->is_written = false;
	InstrAccumParallelQuery(&receipt->buffers, &receipt->wal);
	throttle_inherit(crew->tick->throttle, receipt->unpaid_cost, receipt->wal.wal_bytes);
	timeradd(&sum->user, &receipt->time.user, &sum->user);
	timeradd(&sum->system, &receipt->time.system, &sum->system);
}

void
crew_dismiss(Crew *crew)
{
	CrewShared *shared = crew->shared;

	if (!launch_is_active(crew->launch))
		return;

	Assert(!shared->phase_open && all_workers_left(crew));
	SpinLockAcquire(&shared->mutex);
	shared->dismissed = true;
	SpinLockRelease(&shared->mutex);
	ConditionVariableBroadcast(&shared->phase_changed);
	launch_end(crew->launch);

	/* The workers' images are about to be added to ours, and they have counted their own. */
	throttle_stop_compressing(crew->tick->throttle);
	for (int worker = 0; worker < crew->terms->seat_count - 1; worker++)
		if (shared->receipts[worker].is_written)
			take_receipt(crew, &shared->receipts[worker]);

	/* A worker may have extended the visibility map, whose size we have cached. */
	AcceptInvalidationMessages();
}

ProcessorTime
crew_workers_time(const Crew *crew)
{
	return crew->workers_time;
}
