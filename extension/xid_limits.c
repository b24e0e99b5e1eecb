/*
 * xid_limits.c
 *	  How near the server is to refusing transaction IDs.
 *
 * The stop limit is read from the server, and never worked out from an age.  The
 * server renews it only now and then, so it may lag behind the catalog.
 */
#include "postgres.h"

#include "access/transam.h"
#include "storage/lwlock.h"

#include "xid_limits.h"

XidLimits
xid_limits_read(void)
{
	XidLimits limits;

	LWLockAcquire(XidGenLock, LW_SHARED);
	limits = (XidLimits){
		.next = XidFromFullTransactionId(TransamVariables->nextXid),
		.stop = TransamVariables->xidStopLimit,
		.oldest = TransamVariables->oldestXid,
		.oldest_database = TransamVariables->oldestXidDB,
	};
	LWLockRelease(XidGenLock);
	return limits;
}

int32
xid_limits_remaining(XidLimits limits)
{
	return (int32) (limits.stop - limits.next);
}
