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

#include "access/parallel.h"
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
#include "throttle/nap.h"
#include "vacuum/run/segment.h"

#define KEY_VERSION 1
#define KEY_SEGMENT 2
#define KEY_QUERY 3

/* A rebuilt library of the same version may lay its state out differently. */
#define VERSION_FORMAT "%s (layout %zu)"

/* Workers only show the statement, and all of a long one might not fit in shared memory. */
#define MAX_QUERY_BYTES 8192

/* A worker that is merely late should exit by itself, since ending it is logged as an error. */
#define GRACE_MILLISECONDS 1000
#define POLL_MILLISECONDS 100

struct LaunchShared
{
	int workers;
	pg_atomic_uint32 is_ready[FLEXIBLE_ARRAY_MEMBER];
};

/* The workers of one launch. */
typedef struct Workers
{
	ParallelContext *context;
	int ready;
	shm_mq_handle *withheld[FLEXIBLE_ARRAY_MEMBER]; /* the queues of those that are starting */
} Workers;

struct Launch
{
	LaunchOrder order;
	Workers *workers; /* NULL unless the launch is active */
	int most_workers; /* of any launch so far */
	bool lacks_memory;
	bool absence_reported;
};

Size
launch_shared_size(int seats)
{
	return offsetof(LaunchShared, is_ready) + (seats - 1) * sizeof(pg_atomic_uint32);
}

void
launch_init_shared(LaunchShared *shared, int seats)
{
	shared->workers = seats - 1;
	for (int worker = 0; worker < shared->workers; worker++)
		pg_atomic_init_u32(&shared->is_ready[worker], false);
}

/* The worker's side */

dsm_segment *
launch_attach(shm_toc *contents, Size layout)
{
	const char *leader_version = shm_toc_lookup(contents, KEY_VERSION, false);
	const char *own_version = psprintf(VERSION_FORMAT, UPKEEP_VERSION, layout);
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
launch_report_ready(LaunchShared *shared)
{
	Assert(IsParallelWorker() && ParallelWorkerNumber < shared->workers);
	pg_atomic_write_membarrier_u32(&shared->is_ready[ParallelWorkerNumber], true);
	SetLatch(&MyProc->lockGroupLeader->procLatch);
}

/* The leader's side */

Launch *
launch_create(LaunchOrder order)
{
	Launch *launch = palloc(sizeof(Launch));

	Assert(!IsParallelWorker());
	*launch = (Launch){.order = order};
	return launch;
}

bool
launch_is_active(const Launch *launch)
{
	return launch->workers != NULL;
}

bool
launch_is_possible(const Launch *launch)
{
	return !launch_is_active(launch) && !launch->lacks_memory && launch->order.segment != NULL;
}

int
launch_ready_workers(const Launch *launch)
{
	return launch->workers->ready;
}

int
launch_workers_now(const Launch *launch)
{
	return launch->workers->context->nworkers_launched;
}

int
launch_most_workers(const Launch *launch)
{
	return launch->most_workers;
}

static ParallelContext *
create_context(const LaunchOrder *order)
{
	const char *version = psprintf(VERSION_FORMAT, UPKEEP_VERSION, order->layout);
	const char *whole = debug_query_string != NULL ? debug_query_string : "";
	const char *query = pnstrdup(whole, pg_mbcliplen(whole, (int) strlen(whole), MAX_QUERY_BYTES));
	dsm_handle handle = dsm_segment_handle(order->segment);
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
		CreateParallelContext(library_path(), "upkeep_worker_main", order->shared->workers);

	/* A worker's error names its own block, and must not get the leader's too. */
	context->error_context_stack = order->position->context.previous;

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
	const Workers *workers = (Workers *) DatumGetPointer(argument);

	for (int i = 0; i < workers->context->nworkers_launched; i++)
		if (workers->withheld[i] != NULL)
			TerminateBackgroundWorker(workers->context->worker[i].bgwhandle);
}

static int
message_level(const Launch *launch)
{
	return launch->order.terms->verbose ? INFO : LOG;
}

void
launch_workers(Launch *launch)
{
	const LaunchOrder *order = &launch->order;
	int seats = order->terms->seat_count;
	Workers *workers;

	Assert(launch_is_possible(launch));

	/* Others may have taken the room since the vacuum began. */
	if (!segment_leaves_room_to_launch(seats))
	{
		progress_resume(order->progress);
		ereport(message_level(launch),
				errmsg("pg_upkeep: too little shared memory, so \"%s\" is vacuumed without workers",
					   launch->order.position->table_name),
				errhint("In a container, enlarge /dev/shm."));
		launch->lacks_memory = true;
		return;
	}

	launch_init_shared(order->shared, seats);

	/* This must last as long as the parallel context. */
	workers = MemoryContextAllocZero(TopTransactionContext,
									 offsetof(Workers, withheld) + seats * sizeof(shm_mq_handle *));
	EnterParallelMode();
	workers->context = create_context(order);
	if (workers->context->seg != NULL)
		on_dsm_detach(workers->context->seg, end_withheld_workers, PointerGetDatum(workers));

	HOLD_INTERRUPTS();
	LaunchParallelWorkers(workers->context);
	for (int i = 0; i < workers->context->nworkers_launched; i++)
	{
		workers->withheld[i] = workers->context->worker[i].error_mqh;
		workers->context->worker[i].error_mqh = NULL;
	}
	RESUME_INTERRUPTS();

	launch->workers = workers;
	launch->most_workers = Max(launch->most_workers, workers->context->nworkers_launched);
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
report_absence(Launch *launch, const char *reason)
{
	if (launch->absence_reported)
		return;
	launch->absence_reported = true;
	ereport(message_level(launch),
			errmsg("pg_upkeep: \"%s\" is vacuumed without a worker that could not start: %s",
				   launch->order.position->table_name, reason));
}

/* Hands the worker's queue to the server if the worker is ready, and returns whether it is. */
static bool
admit(Launch *launch, int worker)
{
	Workers *workers = launch->workers;

	if (!pg_atomic_read_membarrier_u32(&launch->order.shared->is_ready[worker]))
		return false;

	workers->context->worker[worker].error_mqh = workers->withheld[worker];
	workers->withheld[worker] = NULL;
	workers->ready++;

	/* The server ignored this worker's signals while it had no queue, so make it look again. */
	HandleParallelMessageInterrupt();
	return true;
}

static void
poll_worker(Launch *launch, int worker)
{
	Workers *workers = launch->workers;
	shm_mq_handle *queue = workers->withheld[worker];
	pid_t pid;

	/* This comes first, or a worker could become ready, work and exit between the two checks. */
	bool has_exited =
		GetBackgroundWorkerPid(workers->context->worker[worker].bgwhandle, &pid) == BGWH_STOPPED;

	if (admit(launch, worker) || !has_exited)
		return;
	workers->withheld[worker] = NULL;
	report_absence(launch, read_error(queue));
	shm_mq_detach(queue);
}

/* Returns whether any worker is still starting. */
static bool
poll_workers(Launch *launch)
{
	const Workers *workers = launch->workers;
	bool starting = false;

	for (int i = 0; i < workers->context->nworkers_launched; i++)
	{
		if (workers->withheld[i] != NULL)
			poll_worker(launch, i);
		starting |= workers->withheld[i] != NULL;
	}
	return starting;
}

void
launch_poll(Launch *launch)
{
	if (launch->workers != NULL)
		(void) poll_workers(launch);
}

void
launch_poll_quietly(Launch *launch)
{
	const Workers *workers = launch->workers;

	for (int i = 0; workers != NULL && i < workers->context->nworkers_launched; i++)
		if (workers->withheld[i] != NULL)
			(void) admit(launch, i);
}

void
launch_await(Launch *launch, long milliseconds)
{
	TimestampTz started = GetCurrentTimestamp();

	while (poll_workers(launch) &&
		   !TimestampDifferenceExceeds(started, GetCurrentTimestamp(), (int) milliseconds))
		nap(POLL_MILLISECONDS, WAIT_EVENT_BGWORKER_STARTUP);
}

/* A worker that is not ready by now will find itself dismissed, and so do no work. */
void
launch_end(Launch *launch)
{
	ParallelContext *context = launch->workers->context;

	launch_await(launch, GRACE_MILLISECONDS);
	if (poll_workers(launch))
		report_absence(launch, "it was still starting when the work was done");

	WaitForParallelWorkersToFinish(context);
	DestroyParallelContext(context);
	launch->workers = NULL;
	ExitParallelMode();
}
