/*
 * crew.c
 *	  Runs a phase in the leader and its workers.
 *
 * Workers stay from one phase to the next, and keep their rings.  The leader
 * opens a phase and works on it; any worker may join while it is open; the
 * leader closes it when it finds no more work, and waits for those who joined.
 * So a phase is complete whatever number of workers started, and however late.
 *
 * A worker's error, also its termination, is raised again in the leader by the
 * server, and the leader's abort stops the other workers.
 */
#include "postgres.h"

#include <dlfcn.h>

#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/inval.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "vacuum/crew.h"
#include "vacuum/finish.h"
#include "vacuum/indexes.h"
#include "vacuum/pace.h"
#include "vacuum/progress.h"
#include "vacuum/scan.h"

#define KEY_VERSION 1
#define KEY_SEGMENT 2
#define KEY_QUERY 3

/* A rebuilt library of the same version may lay its state out differently. */
#define VERSION_FORMAT "%s (layout %zu)"
#define VERSION_ARGUMENTS UPKEEP_VERSION, sizeof(VacuumShared) + sizeof(Seat) + sizeof(IndexJob)

#define LEADER_POLL_MILLISECONDS 100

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

/* Returns the state that the leader shares, if this library can read it. */
static dsm_segment *
attach_to_leader(shm_toc *contents)
{
	const char *leader_version = shm_toc_lookup(contents, KEY_VERSION, false);
	const char *own_version = psprintf(VERSION_FORMAT, VERSION_ARGUMENTS);
	dsm_segment *segment;

	if (strcmp(leader_version, own_version) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("pg_upkeep library was replaced after this session loaded it"),
				errdetail("The session has version %s, and its worker has %s.", leader_version,
						  own_version),
				errhint("Reconnect, or use PARALLEL 0."));

	if (!(MyProc->statusFlags & PROC_IN_VACUUM))
		elog(ERROR, "vacuum worker did not inherit PROC_IN_VACUUM");

	segment = dsm_attach(*(dsm_handle *) shm_toc_lookup(contents, KEY_SEGMENT, false));
	if (segment == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not map dynamic shared memory segment"));
	return segment;
}

void
upkeep_worker_main(dsm_segment *unused, shm_toc *contents)
{
	dsm_segment *segment = attach_to_leader(contents);
	Vacuum *vacuum = palloc0(sizeof(Vacuum));
	PGRUsage usage;

	debug_query_string = shm_toc_lookup(contents, KEY_QUERY, true);
	pgstat_report_activity(STATE_RUNNING, debug_query_string);

	/* The leader holds the same locks, and we are in its group. */
	state_attach(vacuum, dsm_segment_address(segment), 1 + ParallelWorkerNumber);
	state_open_table(vacuum, table_open(vacuum->shared->table, ShareUpdateExclusiveLock));
	indexes_open_in_worker(vacuum);
	vacuum->ring = GetAccessStrategyWithSize(BAS_VACUUM, vacuum->shared->ring_kilobytes);
	pace_begin(vacuum);
	progress_push_error_context(vacuum);

	InstrStartParallelQuery();
	serve(vacuum);

	error_context_stack = vacuum->error_context.previous;
	vac_close_indexes(vacuum->shared->index_count, vacuum->indexes, RowExclusiveLock);
	table_close(vacuum->table, ShareUpdateExclusiveLock);

	compat_flush_worker_delay_time();
	InstrEndParallelQuery(&vacuum->seat->buffer_usage, &vacuum->seat->wal_usage);
	pg_rusage_init(&usage);
	vacuum->seat->user_time = usage.ru.ru_utime;
	vacuum->seat->system_time = usage.ru.ru_stime;
	vacuum->seat->has_reported = true;
	dsm_detach(segment);
}

/* The leader's side */

/* LOAD may have named any path, and workers must not load a second copy from another. */
static const char *
own_library(void)
{
	Dl_info library;

	return dladdr((void *) upkeep_worker_main, &library) != 0 ? library.dli_fname : "pg_upkeep";
}

static ParallelContext *
create_context(Vacuum *vacuum)
{
	const char *version = psprintf(VERSION_FORMAT, VERSION_ARGUMENTS);
	const char *query = debug_query_string != NULL ? debug_query_string : "";
	dsm_handle handle = dsm_segment_handle(vacuum->leader->segment);
	const struct
	{
		uint64 key;
		const void *data;
		Size size;
	} parts[] = {
		{KEY_VERSION, version, strlen(version) + 1},
		{KEY_SEGMENT, &handle, sizeof(handle)},
		{KEY_QUERY, query, strlen(query) + 1},
	};
	ParallelContext *context =
		CreateParallelContext(own_library(), "upkeep_worker_main", vacuum->shared->seat_count - 1);

	/* A worker's error names its own block, and must not get the leader's too. */
	context->error_context_stack = vacuum->error_context.previous;

	for (size_t i = 0; i < lengthof(parts); i++)
		shm_toc_estimate_chunk(&context->estimator, parts[i].size);
	shm_toc_estimate_keys(&context->estimator, lengthof(parts));
	InitializeParallelDSM(context);

	for (size_t i = 0; i < lengthof(parts); i++)
	{
		void *space = shm_toc_allocate(context->toc, parts[i].size);

		shm_toc_insert(context->toc, parts[i].key, memcpy(space, parts[i].data, parts[i].size));
	}
	return context;
}

/* Returns false if the worker is gone without a word.  A pending cancel ends the wait. */
static bool
wait_for_start(const ParallelWorkerInfo *worker)
{
	while (!QueryCancelPending && !ProcDiePending)
	{
		pid_t pid;
		bool stopped = GetBackgroundWorkerPid(worker->bgwhandle, &pid) == BGWH_STOPPED;

		if (shm_mq_get_sender(shm_mq_get_queue(worker->error_mqh)) != NULL)
			break;
		if (stopped)
			return false;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, -1,
						 WAIT_EVENT_BGWORKER_STARTUP);
		ResetLatch(MyLatch);
	}
	return true;
}

/*
 * The others do the share of a worker that could not be forked.  But the server
 * raises an error for its empty queue at the end, or as soon as it reads another
 * worker's message.  So no interrupt is served until such queues are closed.
 */
static void
forget_failed_starts(ParallelContext *crew)
{
	for (int i = 0; i < crew->nworkers_launched; i++)
	{
		ParallelWorkerInfo *worker = &crew->worker[i];

		if (worker->error_mqh != NULL && !wait_for_start(worker))
		{
			shm_mq_detach(worker->error_mqh);
			worker->error_mqh = NULL;
		}
	}
	CHECK_FOR_INTERRUPTS();
}

/* Starts the planned workers, unless they are there already. */
void
crew_launch(Vacuum *vacuum)
{
	Leader *leader = vacuum->leader;

	if (leader->crew != NULL || vacuum->shared->seat_count == 1)
		return;

	vacuum->shared->dismissed = false;
	EnterParallelMode();
	leader->crew = create_context(vacuum);
	LaunchParallelWorkers(leader->crew);
	leader->workers_launched = Max(leader->workers_launched, leader->crew->nworkers_launched);

	/* A lone worker has no other to set that error off, so the leader need not wait for it. */
	if (leader->crew->nworkers_launched > 1 || vacuum->shared->workers_forced)
		forget_failed_starts(leader->crew);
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
	const ParallelContext *crew = vacuum->leader->crew;
	int started = 0;
	bool all_joined;

	for (int i = 0; i < crew->nworkers_launched; i++)
		started += crew->worker[i].error_mqh != NULL;

	SpinLockAcquire(&shared->mutex);
	all_joined = shared->joined_workers == started;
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
	forget_failed_starts(leader->crew);
	WaitForParallelWorkersToFinish(leader->crew);

	for (int worker = 0; worker < leader->crew->nworkers_launched; worker++)
	{
		Seat *seat = &vacuum->seats[1 + worker];

		if (!seat->has_reported)
			continue;
		seat->has_reported = false;
		InstrAccumParallelQuery(&seat->buffer_usage, &seat->wal_usage);
		pace_exempt_wal(vacuum, seat->wal_usage.wal_bytes);
		charge_time(&leader->usage_at_start.ru.ru_utime, &seat->user_time);
		charge_time(&leader->usage_at_start.ru.ru_stime, &seat->system_time);
	}

	DestroyParallelContext(leader->crew);
	leader->crew = NULL;
	ExitParallelMode();

	/* A worker may have extended the visibility map, whose size we have cached. */
	AcceptInvalidationMessages();
}
