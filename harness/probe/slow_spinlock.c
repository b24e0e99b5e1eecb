/*
 * slow_spinlock.c
 *	  Holds a spinlock for long, as a process does that the system has stopped running.
 */
#include "postgres.h"

#include "access/relation.h"
#include "fmgr.h"
#include "storage/buf_internals.h"
#include "storage/lock.h"
#include "utils/timestamp.h"

#include "versions.h"

/* (relation, block, milliseconds) locks that buffer's header, and then opens the session's gates.
 */
PG_FUNCTION_INFO_V1(hold_buffer_header);
Datum
hold_buffer_header(PG_FUNCTION_ARGS)
{
	Relation relation = relation_open(PG_GETARG_OID(0), AccessShareLock);
	Buffer buffer = ReadBuffer(relation, PG_GETARG_INT32(1));
	BufferDesc *header = GetBufferDescriptor(buffer - 1);
	TimestampTz started = GetCurrentTimestamp();
	uint64 state = LockBufHdr(header);

	LockReleaseSession(USER_LOCKMETHOD);
	while (!TimestampDifferenceExceeds(started, GetCurrentTimestamp(), PG_GETARG_INT32(2)))
		pg_usleep(10000);
	unlock_buffer_header(header, state);

	ReleaseBuffer(buffer);
	relation_close(relation, AccessShareLock);
	PG_RETURN_VOID();
}
