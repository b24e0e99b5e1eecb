/*
 * status.c
 *	  What the prefetcher tells about itself: a view, and a line in the log.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "funcapi.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/builtins.h"

#include "prefetch/status.h"

#define COLUMNS_BEFORE_COUNTERS 3
#define COLUMNS (COLUMNS_BEFORE_COUNTERS + PREFETCH_COUNTERS)

static const char *const state_names[] = {
	[PREFETCH_OFF] = "off",
	[PREFETCH_NOT_PRELOADED] = "not preloaded",
	[PREFETCH_UNAVAILABLE] = "unavailable",
	[PREFETCH_FAILED] = "failed",
	[PREFETCH_STARTING] = "starting",
	[PREFETCH_READING] = "reading",
	[PREFETCH_AHEAD] = "ahead",
	[PREFETCH_WAITING] = "waiting for WAL",
	[PREFETCH_CACHED] = "cached",
	[PREFETCH_PAUSED] = "paused",
	[PREFETCH_DELAYED] = "delayed",
	[PREFETCH_FINISHED] = "finished",
};

bool prefetch_enabled = false;
bool prefetch_preloaded = false;
PrefetchShared *prefetch_shared = NULL;
PrefetchStatus prefetch_status;

void
prefetch_status_create(PrefetchState state)
{
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	prefetch_shared = ShmemInitStruct("pg_upkeep prefetch", sizeof(PrefetchShared), &found);
	if (!found)
	{
		memset(prefetch_shared, 0, sizeof(PrefetchShared));
		SpinLockInit(&prefetch_shared->lock);
		prefetch_shared->status.state = state;
	}
	LWLockRelease(AddinShmemInitLock);
}

void
prefetch_status_publish(PrefetchState state)
{
	prefetch_status.state = state;
	SpinLockAcquire(&prefetch_shared->lock);
	prefetch_shared->status = prefetch_status;
	SpinLockRelease(&prefetch_shared->lock);
}

void
prefetch_status_log(void)
{
	long long count[PREFETCH_COUNTERS];

	for (int i = 0; i < PREFETCH_COUNTERS; i++)
		count[i] = prefetch_status.counters[i];
	ereport(
		LOG,
		errmsg(
			"pg_upkeep prefetch: %lld blocks seen, %lld requested in %lld reads of %lld kB, %lld kB of WAL read ahead",
			count[BLOCKS_SEEN], count[BLOCKS_REQUESTED], count[READS_ISSUED],
			count[DATA_BYTES_READ] / 1024, count[WAL_BYTES_READ] / 1024),
		errdetail(
			"Blocks skipped: %lld image, %lld new, %lld repeated, %lld cached, %lld missing, %lld late.",
			count[SKIPPED_IMAGE], count[SKIPPED_NEW], count[SKIPPED_REPEATED],
			count[SKIPPED_CACHED], count[SKIPPED_MISSING], count[SKIPPED_LATE]));
}

static PrefetchStatus
read_status(void)
{
	PrefetchStatus status = {
		.state = prefetch_enabled && !prefetch_preloaded ? PREFETCH_NOT_PRELOADED : PREFETCH_OFF};

	if (prefetch_shared != NULL)
	{
		SpinLockAcquire(&prefetch_shared->lock);
		status = prefetch_shared->status;
		SpinLockRelease(&prefetch_shared->lock);
	}

	/* After a crash that left nothing to replay, no worker was launched to say so. */
	if (status.state == PREFETCH_STARTING && !RecoveryInProgress())
		status.state = PREFETCH_FINISHED;
	return status;
}

PG_FUNCTION_INFO_V1(upkeep_prefetch_status);

Datum
upkeep_prefetch_status(PG_FUNCTION_ARGS)
{
	PrefetchStatus status = read_status();
	XLogRecPtr replayed = GetXLogReplayRecPtr(NULL);
	int pid = prefetch_shared != NULL ? prefetch_shared->worker_pid : 0;
	Datum values[COLUMNS];
	bool nulls[COLUMNS] = {false, pid == 0};
	TupleDesc descriptor;

	if (get_call_result_type(fcinfo, NULL, &descriptor) != TYPEFUNC_COMPOSITE ||
		descriptor->natts > COLUMNS)
		elog(ERROR, "the definition of upkeep.prefetch does not match the library");

	values[0] = CStringGetTextDatum(state_names[status.state]);
	values[1] = Int32GetDatum(pid);
	values[2] = Int64GetDatum(
		pid != 0 && status.decoded_up_to > replayed ? status.decoded_up_to - replayed : 0);
	for (int i = 0; i < PREFETCH_COUNTERS; i++)
		values[COLUMNS_BEFORE_COUNTERS + i] = Int64GetDatum(status.counters[i]);
	return HeapTupleGetDatum(heap_form_tuple(descriptor, values, nulls));
}
