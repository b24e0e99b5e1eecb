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

#include "access/table.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/inval.h"
#include "utils/wait_event.h"

#include "compat/vacuum.h"
#include "vacuum/run/crew.h"
#include "vacuum/heap/finish.h"
#include "vacuum/heap/free_space.h"
#include "vacuum/index/indexes.h"
#include "vacuum/run/launch.h"
#include "vacuum/run/pace.h"
#include "vacuum/run/progress.h"
#include "vacuum/heap/scan.h"

#define LEADER_POLL_MILLISECONDS 100

/* How long workers that are forced on a table may take to start. */
#define FORCED_START_MILLISECONDS 10000

static void (*const phase_work[])(Vacuum *) = {
	[PHASE_SCAN] = scan_work,
	[PHASE_INDEXES] = indexes_work,
	[PHASE_FINISH] = finish_work,
	[PHASE_CLEANUP] = indexes_work,
};

static void
work_on(Vacuum *vacuum, Phase phase)
{
	vacuum->phase = phase;
	pace_check(vacuum);
	phase_work[phase](vacuum);
	state_release_map_buffer(vacuum);
	free_space_end_phase(vacuum);
	vacuum->block = InvalidBlockNumber;
}

/* The worker's side */

/* Waits for a phase that this worker has not seen.  Returns PHASE_NONE on dismissal. */
static Phase
join_next_phase(VacuumShared *shared, uint32 *last_joined)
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
			pg_atomic_fetch_add_u32(&shared->busy_processes, 1);
		}
		SpinLockRelease(&shared->mutex);

		if (dismissed || phase != PHASE_NONE)
			break;
		ConditionVariableSleep(&shared->phase_changed, wait_event);
	}
	ConditionVariableCancelSleep();
	return phase;
}

static void
serve(Vacuum *vacuum)
{
	VacuumShared *shared = vacuum->shared;
	uint32 last_joined = 0;
	Phase phase;

	while ((phase = join_next_phase(shared, &last_joined)) != PHASE_NONE)
	{
		work_on(vacuum, phase);
		vacuum->phase = PHASE_NONE;

		/* This is a barrier, so the leader sees all that we wrote. */
		pg_atomic_fetch_sub_u32(&shared->busy_processes, 1);
		ConditionVariableSignal(&shared->worker_changed);
	}
}

void
upkeep_worker_main(dsm_segment *unused, shm_toc *contents)
{
	dsm_segment *segment = launch_attach(contents);
	Vacuum *vacuum = palloc0(sizeof(Vacuum));
	PGRUsage usage;

	/* The leader holds the same locks, and we are in its group. */
	state_attach(vacuum, dsm_segment_address(segment), 1 + ParallelWorkerNumber);
	state_open_table(vacuum, table_open(vacuum->shared->table, ShareUpdateExclusiveLock));
	indexes_open_in_worker(vacuum);
	vacuum->ring = GetAccessStrategyWithSize(BAS_VACUUM, vacuum->shared->ring_kilobytes);
	pace_begin(vacuum);
	progress_push_error_context(vacuum);

	InstrStartParallelQuery();
	launch_report_ready(vacuum);
	serve(vacuum);

	error_context_stack = vacuum->error_context.previous;
	vac_close_indexes(vacuum->shared->index_count, vacuum->indexes, RowExclusiveLock);
	table_close(vacuum->table, ShareUpdateExclusiveLock);

	compat_flush_worker_delay_time();
	InstrEndParallelQuery(&vacuum->seat->buffer_usage, &vacuum->seat->wal_usage);
	pg_rusage_init(&usage);
	vacuum->seat->user_time = usage.ru.ru_utime;
	vacuum->seat->system_time = usage.ru.ru_stime;
	vacuum->seat->unpaid_cost = VacuumCostBalance;
	vacuum->seat->has_reported = true;
	dsm_detach(segment);
}

/* The leader's side */

/* Starts the planned workers, unless they are there already. */
void
crew_launch(Vacuum *vacuum)
{
	Leader *leader = vacuum->leader;

	if (leader->crew != NULL || leader->cannot_launch || vacuum->shared->seat_count == 1)
		return;

	vacuum->shared->dismissed = false;
	launch_workers(vacuum);
	if (leader->crew != NULL && vacuum->shared->workers_forced)
		launch_await(vacuum, FORCED_START_MILLISECONDS);
}

static void
wait_for_workers(Vacuum *vacuum, bool (*done)(Vacuum *), long poll_milliseconds)
{
	while (!done(vacuum))
	{
		ConditionVariableTimedSleep(&vacuum->shared->worker_changed, poll_milliseconds,
									WaitEventExtensionNew("UpkeepWorkers"));
		pace_check(vacuum);
	}
	ConditionVariableCancelSleep();
}

static bool
all_workers_left(Vacuum *vacuum)
{
	return pg_atomic_read_membarrier_u32(&vacuum->shared->busy_processes) == 0;
}

static bool
workers_have_begun(Vacuum *vacuum)
{
	VacuumShared *shared = vacuum->shared;
	bool all_joined;

	SpinLockAcquire(&shared->mutex);
	all_joined = shared->joined_workers >= vacuum->leader->crew->ready_workers;
	SpinLockRelease(&shared->mutex);

	return all_joined && (pg_atomic_read_u32(&shared->work_claimed) || all_workers_left(vacuum));
}

/* Returns when the phase is over in every process. */
void
crew_run(Vacuum *vacuum, Phase phase)
{
	VacuumShared *shared = vacuum->shared;

	pg_atomic_write_u32(&shared->work_claimed, false);
	SpinLockAcquire(&shared->mutex);
	shared->phase = phase;
	shared->phase_number++;
	shared->phase_open = true;
	shared->joined_workers = 0;
	SpinLockRelease(&shared->mutex);
	ConditionVariableBroadcast(&shared->phase_changed);

	/* On a tiny table the leader would otherwise be done before any worker arrives. */
	if (shared->workers_forced && vacuum->leader->crew != NULL)
		wait_for_workers(vacuum, workers_have_begun, 1);

	pg_atomic_fetch_add_u32(&shared->busy_processes, 1);
	work_on(vacuum, phase);
	pg_atomic_fetch_sub_u32(&shared->busy_processes, 1);

	SpinLockAcquire(&shared->mutex);
	shared->phase_open = false;
	SpinLockRelease(&shared->mutex);
	wait_for_workers(vacuum, all_workers_left, LEADER_POLL_MILLISECONDS);
}

/* Moves the start of the leader's clock back, so that the time counts as the leader's. */
static void
charge_time(struct timeval *at_start, const struct timeval *spent)
{
	timersub(at_start, spent, at_start);
}

/* Waits for the workers to exit, adds their usage to the leader's, and leaves parallel mode. */
void
crew_dismiss(Vacuum *vacuum)
{
	Leader *leader = vacuum->leader;

	if (leader->crew == NULL)
		return;

	SpinLockAcquire(&vacuum->shared->mutex);
	vacuum->shared->dismissed = true;
	SpinLockRelease(&vacuum->shared->mutex);
	ConditionVariableBroadcast(&vacuum->shared->phase_changed);
	launch_end(vacuum);

	for (int worker = 0; worker < vacuum->shared->seat_count - 1; worker++)
	{
		Seat *seat = &vacuum->seats[1 + worker];

		if (!seat->has_reported)
			continue;
		seat->has_reported = false;
		InstrAccumParallelQuery(&seat->buffer_usage, &seat->wal_usage);
		VacuumCostBalance += seat->unpaid_cost;
		pace_exempt_wal(vacuum, seat->wal_usage.wal_bytes);
		charge_time(&leader->usage_at_start.ru.ru_utime, &seat->user_time);
		charge_time(&leader->usage_at_start.ru.ru_stime, &seat->system_time);
	}

	/* A worker may have extended the visibility map, whose size we have cached. */
	AcceptInvalidationMessages();
}
