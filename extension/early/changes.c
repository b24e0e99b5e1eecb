/*
 * changes.c
 *	  Reads from the WAL which heap pages have changed in this cycle.
 *
 * The WAL names exactly the pages whose image it holds, also those that have
 * left shared buffers, and an idle server writes none.  We read only what
 * follows the latest redo point, which the server keeps in any case.
 */
#include "postgres.h"

#include "access/heapam_xlog.h"
#include "access/transam.h"
#include "access/xlog.h"
#include "access/xlogutils.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "early/backlog.h"
#include "early/changes.h"

/* The launcher has other duties, so it reads about this much in a turn. */
#define BYTES_PER_TURN (UINT64CONST(8) * 1024 * 1024)

/* The reader holds two copies of a record, and one record may have a gigabyte. */
#define MAX_RECORD_BYTES (UINT64CONST(32) * 1024 * 1024)

static XLogRecPtr cycle_redo;
static XLogRecPtr position;		/* the next record */
static XLogRecPtr exhausted_at; /* the end of the flushed WAL when we last reached it */

/*
 * Returns false for a record that gives a pass no work.  An update names the page of the
 * new row first, and then that of the old row if it is another.
 */
static bool
classify(XLogReaderState *reader, int block_id, Change *change)
{
	uint8 operation = XLogRecGetInfo(reader) & XLOG_HEAP_OPMASK;
	RelFileLocator file;
	ForkNumber fork;
	bool has_second_page =
		XLogRecGetBlockTagExtended(reader, 1, &file, &fork, NULL, NULL) && fork == MAIN_FORKNUM;

	if (XLogRecGetRmid(reader) == RM_HEAP2_ID)
	{
		*change = operation == XLOG_HEAP2_MULTI_INSERT ? CHANGE_ADDS : CHANGE_LOCKS;
		return operation == XLOG_HEAP2_MULTI_INSERT || operation == XLOG_HEAP2_LOCK_UPDATED;
	}

	if (operation == XLOG_HEAP_INSERT ||
		(operation == XLOG_HEAP_UPDATE && block_id == 0 && has_second_page))
		*change = CHANGE_ADDS;
	else
		*change = operation == XLOG_HEAP_LOCK ? CHANGE_LOCKS : CHANGE_REMOVES;
	return operation != XLOG_HEAP_CONFIRM && operation != XLOG_HEAP_INPLACE;
}

static void
note_record(XLogReaderState *reader, const Forecast *now)
{
	RmgrId manager = XLogRecGetRmid(reader);
	TransactionId xid = XLogRecGetXid(reader);

	if ((manager != RM_HEAP_ID && manager != RM_HEAP2_ID) || !TransactionIdIsNormal(xid))
		return;

	for (int id = 0; id <= XLogRecMaxBlockId(reader); id++)
	{
		RelFileLocator file;
		ForkNumber fork;
		BlockNumber block;
		Change change;

		/* Most catalogs can be told by their file's number.  The worker refuses the others. */
		if (XLogRecGetBlockTagExtended(reader, id, &file, &fork, &block, NULL) &&
			fork == MAIN_FORKNUM && OidIsValid(file.dbOid) &&
			file.relNumber >= FirstNormalObjectId && classify(reader, id, &change))
			backlog_note(file, block, change, xid, now->sweep);
	}
}

static int
read_page(XLogReaderState *reader, XLogRecPtr page, int length, XLogRecPtr record, char *buffer)
{
	if (page > position + MAX_RECORD_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("the record is too large"));
	return read_local_xlog_page_no_wait(reader, page, length, record, buffer);
}

/* Returns whether it reached the end of the flushed WAL. */
static bool
read_records(XLogReaderState *reader, const Forecast *now)
{
	const ReadLocalXLogPageNoWaitPrivate *reading = reader->private_data;
	XLogRecPtr limit = position + BYTES_PER_TURN;
	char *problem;

	XLogBeginRead(reader, position);
	while (XLogReadRecord(reader, &problem) != NULL)
	{
		note_record(reader, now);
		position = reader->EndRecPtr;
		if (position >= limit)
			return false;
	}
	if (!reading->end_of_wal)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("%s", problem != NULL ? problem : "the record is incomplete"));
	return true;
}

/*
 * A segment may be gone after two quick checkpoints, or a record may be too large.
 * That must not end the launcher.  No lock or pin is held here, so nothing needs releasing.
 */
static void
skip_after_error(void)
{
	ErrorData *error = CopyErrorData();

	FlushErrorState();
	pgstat_report_wait_end();
	if (GetRedoRecPtr() == cycle_redo)
		ereport(LOG, errmsg("pg_upkeep: early passes skip the WAL from %X/%X to its end: %s",
							LSN_FORMAT_ARGS(position), error->message));
	position = GetXLogInsertRecPtr();
}

static bool
read_some(const Forecast *now)
{
	MemoryContext memory = CurrentMemoryContext;
	ReadLocalXLogPageNoWaitPrivate reading = {0};
	volatile bool has_read_all = true;
	XLogReaderState *reader =
		XLogReaderAllocate(wal_segment_size, NULL,
						   XL_ROUTINE(.page_read = read_page, .segment_open = wal_segment_open,
									  .segment_close = wal_segment_close),
						   &reading);

	if (reader == NULL)
		return true;

	PG_TRY();
	{
		has_read_all = read_records(reader, now);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		skip_after_error();
	}
	PG_END_TRY();
	XLogReaderFree(reader);
	return has_read_all;
}

bool
changes_read(const Forecast *now)
{
	XLogRecPtr flushed = GetFlushRecPtr(NULL);

	if (cycle_redo != now->redo)
	{
		position = cycle_redo = now->redo;
		exhausted_at = InvalidXLogRecPtr;
	}
	if (flushed == exhausted_at || flushed <= position)
		return true;
	if (!read_some(now))
		return false;
	exhausted_at = flushed;
	return true;
}

XLogRecPtr
changes_position(void)
{
	return position;
}

void
changes_forget(void)
{
	position = cycle_redo = InvalidXLogRecPtr;
}
