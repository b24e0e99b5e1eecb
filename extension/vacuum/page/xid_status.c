/*
 * xid_status.c
 *	  What became of a transaction, for code that must not set hint bits.
 *
 * The server's visibility routines dirty the buffer as a side effect, and with
 * checksums they log a whole page for it.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "storage/procarray.h"

#include "vacuum/page/xid_status.h"

XidFate
fate_look_up(FateCache *cache, TransactionId xid)
{
	uint32 slot = xid % FATE_CACHE_SIZE;
	XidFate fate;

	/*
	 * The commit log cannot tell a running transaction from a crashed one, and
	 * records a commit before snapshots see it.  So ask the process array first.
	 */
	if (TransactionIdIsInProgress(xid))
		return FATE_RUNNING;

	if (!TransactionIdDidCommit(xid))
		fate = FATE_ABORTED;
	else if (cache->survives_crash && XLogNeedsFlush(TransactionIdGetCommitLSN(xid)))
		return FATE_COMMITTED_UNFLUSHED;
	else
		fate = FATE_COMMITTED;

	/* Only an abort and a flushed commit are final, and so can be cached. */
	cache->entries[slot].xid = xid;
	cache->entries[slot].fate = fate;
	return fate;
}
