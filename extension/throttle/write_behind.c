/*
 * write_behind.c
 *	  Starts WAL on its way to the disk before anyone has to wait for it.
 *
 * Left alone, a vacuum's WAL is written a page at a time as the WAL buffers
 * overflow, and reaches the disk only when a segment ends or the ring needs a
 * flush.  Every process then stands still for the whole transfer.  So after each
 * megabyte a process writes what is complete in one call, and asks the kernel to
 * begin the transfer.  The flushes that follow, other sessions' commits among
 * them, find little left to do.
 *
 * Nothing here is relied on for durability.  The server makes a write wait for
 * the disk only the first time in a process, and at the end of a segment.  An I/O
 * error is left for the server's own flush to report: starting write-back does
 * not consume it.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "postmaster/walwriter.h"
#include "storage/fd.h"
#include "storage/lwlock.h"

#include "throttle/write_behind.h"

#define STEP_BYTES (1024 * 1024)

static uint64 bytes_at_last_step;

/* Whoever holds the lock is writing or flushing already, and takes our WAL along. */
static bool
wal_is_being_written(void)
{
	if (!LWLockConditionalAcquire(WALWriteLock, LW_EXCLUSIVE))
		return true;
	LWLockRelease(WALWriteLock);
	return false;
}

/*
 * The WAL writer's routine is the only exported way to write without flushing.  Two
 * settings tell it when to flush, so this process raises its own copy of both.
 */
static void
write_without_flush(void)
{
	int delay = WalWriterDelay;
	int flush_after = WalWriterFlushAfter;

	WalWriterDelay = WalWriterFlushAfter = PG_INT32_MAX;
	PG_TRY();
	{
		(void) XLogBackgroundFlush();
	}
	PG_FINALLY();
	{
		WalWriterDelay = delay;
		WalWriterFlushAfter = flush_after;
	}
	PG_END_TRY();
}

/* Earlier segments were flushed as they ended.  The page that is still filling is left out. */
static void
start_write_back(void)
{
#ifdef HAVE_SYNC_FILE_RANGE
	XLogRecPtr written = GetXLogWriteRecPtr();
	off_t length = XLogSegmentOffset(written, wal_segment_size) / XLOG_BLCKSZ * XLOG_BLCKSZ;
	TimeLineID timeline;
	XLogSegNo segment;
	char path[MAXPGPATH];
	int file;

	if (length == 0 || written <= GetFlushRecPtr(&timeline))
		return;

	XLByteToSeg(written, segment, wal_segment_size);
	XLogFilePath(path, timeline, segment, wal_segment_size);
	file = BasicOpenFile(path, O_RDONLY | PG_BINARY);
	if (file < 0)
		return;
	(void) sync_file_range(file, 0, length, SYNC_FILE_RANGE_WRITE);
	close(file);
#endif
}

static void
step(void)
{
	/* With these methods a write is a flush. */
	if (!enableFsync || wal_sync_method == WAL_SYNC_METHOD_OPEN ||
		wal_sync_method == WAL_SYNC_METHOD_OPEN_DSYNC || wal_is_being_written())
		return;

	write_without_flush();
	start_write_back();
}

void
write_behind_begin(void)
{
	bytes_at_last_step = pgWalUsage.wal_bytes;
}

/* Safe wherever WAL may be inserted, since an insertion may have to write WAL too. */
void
write_behind_poll(void)
{
	if (pgWalUsage.wal_bytes - bytes_at_last_step < STEP_BYTES)
		return;
	bytes_at_last_step = pgWalUsage.wal_bytes;
	step();
}
