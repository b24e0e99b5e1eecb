/*
 * wal_source.c
 *	  The records that replay has yet to apply, from pg_wal and the spool.
 *
 * The files may be torn, recycled, half received or replaced while we read.
 * The server's reader checks every page and record, and anything that it
 * rejects only means that there is no more WAL for now.  Replay alone decides
 * what is valid and which timeline to follow; we guess, and start again from
 * its position when it overtakes us.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "postmaster/interrupt.h"
#include "replication/walreceiver.h"

#include "prefetch/files.h"
#include "prefetch/plan.h"
#include "prefetch/status.h"
#include "prefetch/wal_source.h"
#include "spool_layout.h"

#define BUFFER_BYTES (128 * 1024)
#define READ_AHEAD_BYTES (2 * 1024 * 1024)

/* The reader allocates twice a record's length, and records longer than this carry no pages. */
#define MAX_RECORD_BYTES (4 * 1024 * 1024)

/* How many timelines past replay's to look for. */
#define MAX_TIMELINES_AHEAD 16

typedef struct HeldSegment
{
	OpenFile file;
	XLogSegNo number;
} HeldSegment;

static struct
{
	XLogReaderState *reader;
	TimeLineID replay_timeline;
	HeldSegment current;
	HeldSegment later; /* for reading ahead */
	XLogRecPtr advised_up_to;
	XLogRecPtr buffer_start;
	XLogRecPtr buffer_end;
	char buffer[BUFFER_BYTES];
} source = {.current.file.descriptor = -1, .later.file.descriptor = -1};

/* Beyond the receiver's flush position, a segment holds the remains of its earlier use. */
static XLogRecPtr
readable_up_to(void)
{
	XLogRecPtr limit;

	SpinLockAcquire(&WalRcv->mutex);
	limit = WalRcv->walRcvState == WALRCV_STREAMING ? WalRcv->flushedUpto : PG_UINT64_MAX;
	SpinLockRelease(&WalRcv->mutex);
	return limit;
}

/* Recovery puts a timeline's history file in pg_wal before it reads any of its WAL. */
static TimeLineID
newest_timeline(void)
{
	TimeLineID newest = source.replay_timeline;
	char path[MAXPGPATH];

	for (int ahead = 0; ahead < MAX_TIMELINES_AHEAD; ahead++, newest++)
	{
		TLHistoryFilePath(path, newest + 1);
		if (access(path, F_OK) != 0)
			break;
	}
	return newest;
}

static OpenFile
open_segment(XLogSegNo segment)
{
	/* The spool comes first: pg_wal may have a recycled file of the same name. */
	static const char *const directories[] = {SPOOL_DIRECTORY, XLOGDIR};

	for (int64 timeline = newest_timeline(); timeline >= source.replay_timeline; timeline--)
		for (size_t i = 0; i < lengthof(directories); i++)
		{
			char name[MAXFNAMELEN];
			char path[MAXPGPATH];
			OpenFile file;

			XLogFileName(name, (TimeLineID) timeline, segment, wal_segment_size);
			snprintf(path, sizeof(path), "%s/%s", directories[i], name);
			file = prefetch_file_open(path);
			if (file.descriptor >= 0)
				return file;
		}
	return CLOSED_FILE;
}

/* Opens the segment unless it is open already.  Returns false if there is no such file. */
static bool
hold_segment(HeldSegment *holder, XLogSegNo segment)
{
	if (holder->file.descriptor < 0 || holder->number != segment)
	{
		prefetch_file_close(&holder->file);
		*holder = (HeldSegment){open_segment(segment), segment};
	}
	return holder->file.descriptor >= 0;
}

/*
 * Has the kernel read the WAL that we will decode next.  Our own reads wait for the
 * disk, and so set the pace.  This goes on into the next segment, or the device would
 * fall idle at the end of each.
 */
static void
read_ahead(XLogRecPtr position, XLogRecPtr limit)
{
	XLogRecPtr next = Max(source.advised_up_to, position);

	while (next < Min(position + READ_AHEAD_BYTES, limit) && !ShutdownRequestPending)
	{
		XLogSegNo segment = next / wal_segment_size;
		HeldSegment *holder = segment == source.current.number ? &source.current : &source.later;
		off_t offset = XLogSegmentOffset(next, wal_segment_size);
		int length = Min(Min(MAX_READ_BYTES, wal_segment_size - offset), limit - next);

		if (!hold_segment(holder, segment))
			break;
		if (offset + length <= holder->file.size &&
			!prefetch_file_is_cached(&holder->file, offset, length))
		{
			prefetch_file_read(&holder->file, offset, length);
			prefetch_count(WAL_BYTES_READ, length);
		}
		next += length;
	}
	source.advised_up_to = next;
}

static bool
fill_buffer(XLogRecPtr page, int wanted)
{
	off_t offset = XLogSegmentOffset(page, wal_segment_size);
	XLogRecPtr limit = readable_up_to();
	ssize_t length;

	if (page + wanted > limit || ShutdownRequestPending ||
		!hold_segment(&source.current, page / wal_segment_size))
		return false;

	/* The reader goes back to check a segment's first page.  That is no reason to read ahead. */
	if (page + XLOG_BLCKSZ <= source.reader->currRecPtr)
		limit = Min(limit, page + XLOG_BLCKSZ);
	else
		read_ahead(page, limit);

	limit = Min(limit, page - offset + wal_segment_size);
	length = pread(source.current.file.descriptor, source.buffer, Min(BUFFER_BYTES, limit - page),
				   offset);
	source.buffer_start = page;
	source.buffer_end = page + Max(length, 0);
	return length >= wanted;
}

static int
read_page(XLogReaderState *reader, XLogRecPtr page, int wanted, XLogRecPtr record, char *copy)
{
	const XLogPageHeaderData *header = (const XLogPageHeaderData *) copy;
	int length;

	if ((page < source.buffer_start || page + wanted > source.buffer_end) &&
		!fill_buffer(page, wanted))
		return XLREAD_FAIL;

	length = Min(XLOG_BLCKSZ, source.buffer_end - page);
	memcpy(copy, source.buffer + (page - source.buffer_start), length);
	if (page > record && (header->xlp_info & XLP_FIRST_IS_CONTRECORD) &&
		header->xlp_rem_len > MAX_RECORD_BYTES)
		return XLREAD_FAIL;
	return length;
}

void
prefetch_wal_seek(XLogRecPtr position, TimeLineID timeline)
{
	Assert(!XLogRecPtrIsInvalid(position));
	prefetch_wal_close();
	if (timeline != source.replay_timeline)
		source.advised_up_to = InvalidXLogRecPtr;
	source.replay_timeline = timeline;

	/* The old reader remembers the newest timeline that it saw, which may be a wrong guess. */
	if (source.reader != NULL)
		XLogReaderFree(source.reader);
	source.reader =
		XLogReaderAllocate(wal_segment_size, NULL, XL_ROUTINE(.page_read = read_page), NULL);
	if (source.reader == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	source.reader->system_identifier = GetSystemIdentifier();
	XLogBeginRead(source.reader, position);
}

const DecodedXLogRecord *
prefetch_wal_next(void)
{
	XLogRecPtr position = source.reader->EndRecPtr;
	char *complaint;

	if (XLogReadRecord(source.reader, &complaint) != NULL)
		return source.reader->record;

	/* The next attempt may find another file under this name. */
	prefetch_wal_close();
	XLogBeginRead(source.reader, position);
	return NULL;
}

void
prefetch_wal_close(void)
{
	prefetch_file_close(&source.current.file);
	prefetch_file_close(&source.later.file);
	source.buffer_start = source.buffer_end = InvalidXLogRecPtr;
}
