/*
 * launch.c
 *	  Starts and ends the workers, and does without those that cannot start.
 *
 * A worker connects, loads the session's libraries and restores its settings
 * before our code runs.  Any of that may fail, or wait for a lock, where a vacuum
 * without workers would not.  The server raises a worker's error in the leader
 * at the next check for interrupts, but only from the queues that it finds in the
 * parallel context.  So we withhold each worker's queue until that worker reports
 * that it is ready.  It does no work before that, and so can be done without.
 *
 * An error after the report waits in the queue, and is raised at the leader's next
 * poll.  No phase can end before then: the worker never leaves it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "libpq/pqmq.h"
#include "libpq/protocol.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "compat/vacuum.h"
#include "library.h"
#include "vacuum/run/launch.h"
#include "vacuum/run/progress.h"

#define KEY_VERSION 1
#define KEY_SEGMENT 2
#define KEY_QUERY 3

/* A rebuilt library of the same version may lay its state out differently. */
#define VERSION_FORMAT "%s (layout %zu)"
#define VERSION_ARGUMENTS UPKEEP_VERSION, sizeof(VacuumShared) + sizeof(Seat) + sizeof(IndexJob)

/* Workers only show the statement, and all of a long one might not fit in shared memory. */
#define MAX_QUERY_BYTES 8192

/* A worker that is merely late should exit by itself, since ending it is logged as an error. */
#define GRACE_MILLISECONDS 1000
#define POLL_MILLISECONDS 100

/* The worker's side */

dsm_segment *
launch_attach(shm_toc *contents)
{
	const char *leader_version = shm_toc_lookup(contents, KEY_VERSION, false);
	const char *own_version = psprintf(VERSION_FORMAT, VERSION_ARGUMENTS);
	dsm_segment *segment;

	if (strcmp(leader_version, own_version) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("pg_upkeep library was replaced after this session loaded it"),
				errdetail("The session has version %s, and its worker has %s.", leader_version,
						  own_version),
				errhint("Reconnect to get workers again."));

	if (!(MyProc->statusFlags & PROC_IN_VACUUM))
		elog(ERROR, "vacuum worker did not inherit PROC_IN_VACUUM");

	segment = dsm_attach(*(dsm_handle *) shm_toc_lookup(contents, KEY_SEGMENT, false));
	if (segment == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not map dynamic shared memory segment"));

	debug_query_string = shm_toc_lookup(contents, KEY_QUERY, false);
	pgstat_report_activity(STATE_RUNNING, debug_query_string);
	return segment;
}

void
launch_report_ready(Vacuum *vacuum)
{
	SpinLockAcquire(&vacuum->shared->mutex);
	vacuum->seat->is_ready = true;
	SpinLockRelease(&vacuum->shared->mutex);
	SetLatch(&MyProc->lockGroupLeader->procLatch);
}

/* The leader's side */

static ParallelContext *
create_context(Vacuum *vacuum)
{
	const char *version = psprintf(VERSION_FORMAT, VERSION_ARGUMENTS);
	const char *whole = debug_query_string != NULL ? debug_query_string : "";
	const char *query = pnstrdup(whole, pg_mbcliplen(whole, (int) strlen(whole), MAX_QUERY_BYTES));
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
		CreateParallelContext(library_path(), "upkeep_worker_main", vacuum->shared->seat_count - 1);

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

/*
 * The server destroys the context at the end and after any error.  It ends the
 * workers whose queues it has, detaches, and then waits for all of them to exit.
 */
static void
end_withheld_workers(dsm_segment *segment, Datum argument)
{
	const Crew *crew = (Crew *) DatumGetPointer(argument);

	for (int i = 0; i < crew->context->nworkers_launched; i++)
		if (crew->withheld[i] != NULL)
			TerminateBackgroundWorker(crew->context->worker[i].bgwhandle);
}

static int
message_level(const Vacuum *vacuum)
{
	return vacuum->leader->options->params.options & VACOPT_VERBOSE ? INFO : LOG;
}

void
launch_workers(Vacuum *vacuum)
{
	Leader *leader = vacuum->leader;
	int seats = vacuum->shared->seat_count;
	Crew *crew;

	/* Others may have taken the room since the vacuum began. */
	if (!state_can_launch(seats))
	{
		progress_resume(vacuum);
		ereport(message_level(vacuum),
				errmsg("pg_upkeep: too little shared memory, so \"%s\" is vacuumed without workers",
					   vacuum->table_name),
				errhint("In a container, enlarge /dev/shm."));
		leader->cannot_launch = true;
		return;
	}

	for (int seat = 1; seat < seats; seat++)
		vacuum->seats[seat].is_ready = false;

	/* It must last as long as the parallel context. */
	crew = MemoryContextAllocZero(TopTransactionContext,
								  offsetof(Crew, withheld) + seats * sizeof(shm_mq_handle *));
	EnterParallelMode();
	crew->context = create_context(vacuum);
	if (crew->context->seg != NULL)
		on_dsm_detach(crew->context->seg, end_withheld_workers, PointerGetDatum(crew));

	HOLD_INTERRUPTS();
	LaunchParallelWorkers(crew->context);
	for (int i = 0; i < crew->context->nworkers_launched; i++)
	{
		crew->withheld[i] = crew->context->worker[i].error_mqh;
		crew->context->worker[i].error_mqh = NULL;
	}
	RESUME_INTERRUPTS();

	leader->crew = crew;
	leader->workers_launched = Max(leader->workers_launched, crew->context->nworkers_launched);
}

/* Returns the error message that a worker left in its queue before it exited. */
static const char *
read_error(shm_mq_handle *queue)
{
	Size length;
	void *data;

	while (shm_mq_receive(queue, &length, &data, true) == SHM_MQ_SUCCESS)
	{
		StringInfoData message;
		ErrorData error;

		initStringInfo(&message);
		appendBinaryStringInfo(&message, data, (int) length);
		if (pq_getmsgbyte(&message) != PqMsg_ErrorResponse)
			continue;
		pq_parse_errornotice(&message, &error);
		return error.message;
	}
	return "see the server log";
}

/* The workers of one vacuum nearly always fail for the same reason, so one message is enough. */
static void
report_absence(Vacuum *vacuum, const char *reason)
{
	if (vacuum->leader->absence_reported)
		return;
	vacuum->leader->absence_reported = true;
	ereport(message_level(vacuum),
			errmsg("pg_upkeep: \"%s\" is vacuumed without a worker that could not start: %s",
				   vacuum->table_name, reason));
}

/* Hands the worker's queue to the server if the worker is ready, and returns whether it is. */
static bool
admit(Vacuum *vacuum, int worker)
{
	Crew *crew = vacuum->leader->crew;
	bool is_ready;

	SpinLockAcquire(&vacuum->shared->mutex);
	is_ready = vacuum->seats[1 + worker].is_ready;
	SpinLockRelease(&vacuum->shared->mutex);
	if (!is_ready)
		return false;

	crew->context->worker[worker].error_mqh = crew->withheld[worker];
	crew->withheld[worker] = NULL;
	crew->ready_workers++;

	/* The server ignored this worker's signals while it had no queue, so make it look again. */
	HandleParallelMessageInterrupt();
	return true;
}

static void
poll_worker(Vacuum *vacuum, int worker)
{
	Crew *crew = vacuum->leader->crew;
	shm_mq_handle *queue = crew->withheld[worker];
	pid_t pid;

	/* Ask this first.  Otherwise a worker could become ready, work and exit between the two checks.
	 */
	bool has_exited =
		GetBackgroundWorkerPid(crew->context->worker[worker].bgwhandle, &pid) == BGWH_STOPPED;

	if (admit(vacuum, worker) || !has_exited)
		return;
	crew->withheld[worker] = NULL;
	report_absence(vacuum, read_error(queue));
	shm_mq_detach(queue);
}

/* Returns whether any worker is still starting. */
static bool
poll_workers(Vacuum *vacuum)
{
	const Crew *crew = vacuum->leader->crew;
	bool starting = false;

	for (int i = 0; i < crew->context->nworkers_launched; i++)
	{
		if (crew->withheld[i] != NULL)
			poll_worker(vacuum, i);
		starting |= crew->withheld[i] != NULL;
	}
	return starting;
}

void
launch_poll(Vacuum *vacuum)
{
	if (vacuum->leader->crew != NULL)
		(void) poll_workers(vacuum);
}

void
launch_poll_quietly(Vacuum *vacuum)
{
	const Crew *crew = vacuum->leader->crew;

	for (int i = 0; crew != NULL && i < crew->context->nworkers_launched; i++)
		if (crew->withheld[i] != NULL)
			(void) admit(vacuum, i);
}

void
launch_await(Vacuum *vacuum, long milliseconds)
{
	TimestampTz started = GetCurrentTimestamp();

	while (poll_workers(vacuum) &&
		   !TimestampDifferenceExceeds(started, GetCurrentTimestamp(), (int) milliseconds))
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 POLL_MILLISECONDS, WAIT_EVENT_BGWORKER_STARTUP);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

/* A worker that is not ready by now will find itself dismissed, and so do no work. */
void
launch_end(Vacuum *vacuum)
{
	ParallelContext *context = vacuum->leader->crew->context;

	Assert(vacuum->shared->dismissed);
	launch_await(vacuum, GRACE_MILLISECONDS);
	if (poll_workers(vacuum))
		report_absence(vacuum, "it was still starting when the work was done");

	WaitForParallelWorkersToFinish(context);
	DestroyParallelContext(context);
	vacuum->leader->crew = NULL;
	ExitParallelMode();
}
