/*
 * worker.c
 *	  The prefetch worker's loop, and how far ahead of replay it goes.
 *
 * It works in batches: decode a stretch of WAL, plan its reads, issue them.
 * Large batches merge best, so a batch ends only when memory or WAL runs out,
 * or when decoding on would hold the reads back for longer than it could save.
 * Nobody wakes the worker, so it polls, the less often the less there is to do.
 * The postmaster waits for it, so once told to stop it starts no further I/O.
 */
#include "postgres.h"

#include "access/rmgr.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "storage/pmsignal.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "prefetch/collect.h"
#include "prefetch/files.h"
#include "prefetch/issue.h"
#include "prefetch/life.h"
#include "prefetch/memory.h"
#include "prefetch/recent.h"
#include "prefetch/status.h"
#include "prefetch/wal_source.h"

#define MAX_BATCH_BLOCKS 131072
#define MIN_BATCH_SECONDS 0.005
#define RECORDS_BETWEEN_CHECKS 256
#define READS_BETWEEN_CHECKS 16
#define REMEMBERED_BATCHES 64

/* A dropped relation's space is not freed while we have its file open, so we close files soon. */
#define FILES_OPEN_SECONDS 1.0

/* After this much WAL without a read, we only take a sample of this size now and then. */
#define CACHED_AFTER_BYTES (16 * 1024 * 1024)
#define SAMPLE_BYTES (256 * 1024)

/* On a delayed standby, we decode past a commit this long before replay may apply it. */
#define DELAY_LEAD_MS 5000

#define SHORT_NAP_MS 2
#define SAMPLING_NAP_MS 20
#define LONG_NAP_MS 100
#define BUSY_FOR_SECONDS 1.0

static struct
{
	XLogRecPtr replayed;
	double replay_moved_at;
	TimeLineID timeline;
	XLogRecPtr decoded;
	TimestampTz delayed_commit; /* the time of the last record, if that holds replay up */
	uint64 bytes_without_read;	/* of WAL decoded */
	uint64 budget;
	Batch batch;

	/* What has been read for records that are not replayed yet, oldest first. */
	struct
	{
		XLogRecPtr end;
		uint64 bytes;
	} unreplayed[REMEMBERED_BATCHES];
	int unreplayed_count;
} worker;

PGDLLEXPORT void prefetch_worker_main(Datum argument);

static bool
should_stop(void)
{
	return ShutdownRequestPending || !RecoveryInProgress() || !PostmasterIsAlive();
}

static void
set_budget(void)
{
	worker.budget = prefetch_cache_budget();
	worker.batch.limit = Min(MAX_BATCH_BLOCKS, worker.budget / 2 / BLCKSZ);
}

static void
remember_batch(uint64 bytes)
{
	if (worker.unreplayed_count < REMEMBERED_BATCHES)
		worker.unreplayed[worker.unreplayed_count++].bytes = 0;
	worker.unreplayed[worker.unreplayed_count - 1].end = worker.decoded;
	worker.unreplayed[worker.unreplayed_count - 1].bytes += bytes;
}

/* Returns how many bytes of WAL and data pages we have read that replay has yet to use. */
static uint64
bytes_ahead(void)
{
	uint64 bytes = worker.decoded - worker.replayed;
	int kept = 0;

	for (int i = 0; i < worker.unreplayed_count; i++)
		if (worker.unreplayed[i].end > worker.replayed)
		{
			bytes += worker.unreplayed[i].bytes;
			worker.unreplayed[kept++] = worker.unreplayed[i];
		}
	worker.unreplayed_count = kept;
	return bytes;
}

/* Starts again from replay's position if it has passed us, or took another timeline. */
static void
follow_replay(void)
{
	TimeLineID timeline;
	XLogRecPtr replayed = GetXLogReplayRecPtr(&timeline);
	static XLogRecPtr last_replayed;

	if (replayed != last_replayed)
		worker.replay_moved_at = prefetch_now();
	worker.replayed = last_replayed = replayed;
	if (XLogRecPtrIsInvalid(replayed) ||
		(replayed <= worker.decoded && timeline == worker.timeline))
		return;

	if (timeline != worker.timeline && worker.timeline != 0)
		prefetch_recent_clear();
	prefetch_wal_seek(replayed, timeline);
	worker.timeline = timeline;
	worker.decoded = prefetch_status.decoded_up_to = replayed;
	worker.delayed_commit = 0;
	worker.unreplayed_count = 0;
}

static TimestampTz
commit_time(const DecodedXLogRecord *record)
{
	uint8 kind = record->header.xl_info & XLOG_XACT_OPMASK;

	if (record->header.xl_rmid != RM_XACT_ID || record->main_data_len < MinSizeOfXactCommit ||
		(kind != XLOG_XACT_COMMIT && kind != XLOG_XACT_COMMIT_PREPARED))
		return 0;
	return ((const xl_xact_commit *) record->main_data)->xact_time;
}

/* Pages that are read hours ahead of a delayed standby would be gone again. */
static bool
is_delayed(void)
{
	return worker.delayed_commit != 0 && recovery_min_apply_delay > DELAY_LEAD_MS &&
		   worker.delayed_commit >
			   TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
										   (int64) DELAY_LEAD_MS - recovery_min_apply_delay) &&
		   HotStandbyActive() && !PromoteIsTriggered();
}

static bool
is_sampling(void)
{
	return worker.bytes_without_read >= CACHED_AFTER_BYTES;
}

static bool
decoding_took_too_long(double started_at)
{
	double reading = worker.batch.block_count * prefetch_seconds_per_read();

	return prefetch_now() - started_at > Max(reading / 2, MIN_BATCH_SECONDS);
}

/* Returns the state to be in once the batch is done. */
static PrefetchState
decode_batch(XLogRecPtr limit)
{
	double started_at = prefetch_now();

	worker.batch.block_count = 0;
	for (int records = 1; worker.decoded < limit && worker.batch.block_count < worker.batch.limit;
		 records++)
	{
		const DecodedXLogRecord *record = prefetch_wal_next();

		if (record == NULL)
			return PREFETCH_WAITING;
		prefetch_collect_blocks(&worker.batch, record, worker.replayed);
		worker.decoded = record->next_lsn;
		worker.delayed_commit = commit_time(record);
		if (is_delayed())
			return PREFETCH_DELAYED;
		if (records % RECORDS_BETWEEN_CHECKS == 0 &&
			(should_stop() || decoding_took_too_long(started_at)))
			break;
	}
	return PREFETCH_READING;
}

static void
issue_batch(void)
{
	double files_opened_at = prefetch_now();
	XLogRecPtr replayed = worker.replayed;

	for (int i = 0; i < worker.batch.read_count; i++)
	{
		const PlannedRead *read = &worker.batch.reads[i];

		if (i % READS_BETWEEN_CHECKS == 0)
		{
			replayed = should_stop() ? PG_UINT64_MAX : GetXLogReplayRecPtr(NULL);
			prefetch_status_publish(PREFETCH_READING);
			if (prefetch_now() - files_opened_at > FILES_OPEN_SECONDS)
			{
				prefetch_close_data_files();
				files_opened_at = prefetch_now();
			}
		}
		if (read->last_needed_at <= replayed)
			prefetch_count(SKIPPED_LATE, pg_popcount32(read->needed));
		else
			prefetch_issue(read);
	}
}

static PrefetchState
run_batch(uint64 room)
{
	XLogRecPtr start = worker.decoded;
	int64 wal_read_before = prefetch_status.counters[WAL_BYTES_READ];
	PrefetchState state = decode_batch(start + (is_sampling() ? SAMPLE_BYTES : room / 4));
	uint64 bytes;

	prefetch_status.decoded_up_to = worker.decoded;
	if (worker.decoded == start)
		return state;

	prefetch_sort_blocks(&worker.batch);
	prefetch_drop_needless_blocks(&worker.batch, GetXLogReplayRecPtr(NULL));
	bytes = prefetch_plan_reads(&worker.batch, room - room / 4);
	remember_batch(bytes);
	issue_batch();
	prefetch_close_data_files();

	if (bytes > 0 || prefetch_status.counters[WAL_BYTES_READ] > wal_read_before)
		worker.bytes_without_read = 0;
	else
		worker.bytes_without_read += worker.decoded - start;
	return state;
}

static PrefetchState
step(void)
{
	PrefetchState state;
	uint64 ahead;

	follow_replay();
	if (XLogRecPtrIsInvalid(worker.replayed))
		return PREFETCH_STARTING;
	if (GetRecoveryPauseState() != RECOVERY_NOT_PAUSED)
		return PREFETCH_PAUSED;
	if (is_delayed())
		return PREFETCH_DELAYED;
	if (is_sampling() && worker.decoded - worker.replayed > CACHED_AFTER_BYTES)
		return PREFETCH_CACHED;

	/* Wait for room for a batch that is large enough to merge well. */
	ahead = bytes_ahead();
	if (ahead > worker.budget / 3)
		return PREFETCH_AHEAD;

	state = run_batch(worker.budget - ahead);
	return state != PREFETCH_DELAYED && is_sampling() ? PREFETCH_CACHED : state;
}

static void
nap(PrefetchState state)
{
	static uint32 wait_event;
	long milliseconds = state == PREFETCH_CACHED ? SAMPLING_NAP_MS : SHORT_NAP_MS;

	if (prefetch_now() - worker.replay_moved_at > BUSY_FOR_SECONDS)
	{
		milliseconds = LONG_NAP_MS;
		prefetch_wal_close();
	}
	prefetch_forget_reads_in_flight();

	if (wait_event == 0)
		wait_event = WaitEventExtensionNew("UpkeepPrefetchIdle");
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
					 wait_event);
	ResetLatch(MyLatch);
}

static void
allocate_memory(void)
{
	int capacity = MAX_BATCH_BLOCKS + XLR_MAX_BLOCK_ID + 1;

	worker.batch.blocks = palloc_array(NeededBlock, capacity);
	worker.batch.reads = palloc_array(PlannedRead, capacity);
	prefetch_recent_create();
}

void
prefetch_worker_main(Datum argument)
{
	prefetch_begin_life();
	allocate_memory();
	set_budget();
	worker.replay_moved_at = prefetch_now();

	while (!should_stop())
	{
		PrefetchState state = step();

		prefetch_status_publish(state);
		if (state != PREFETCH_READING)
			nap(state);
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
			set_budget();
		}
	}

	/* A server that was shut down cleanly had nothing to replay. */
	if (!XLogRecPtrIsInvalid(worker.replayed))
		prefetch_status_log();
	prefetch_end_life();
}
