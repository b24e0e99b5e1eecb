/*
 * xid_status.h
 *	  What became of a transaction, for code that must not set hint bits.
 */
#ifndef UPKEEP_XID_STATUS_H
#define UPKEEP_XID_STATUS_H

#include "access/htup_details.h"
#include "access/transam.h"

typedef enum XidFate
{
	FATE_UNKNOWN = 0,
	FATE_RUNNING,
	FATE_ABORTED,
	FATE_COMMITTED_UNFLUSHED, /* a crash may still undo it, so it must not be hinted */
	FATE_COMMITTED
} XidFate;

#define FATE_CACHE_SIZE 256

/* Valid for one vacuum of one table, during which XIDs cannot wrap.  Starts zeroed. */
typedef struct FateCache
{
	bool survives_crash; /* is the table permanent? */
	struct
	{
		TransactionId xid;
		XidFate fate;
	} entries[FATE_CACHE_SIZE];
} FateCache;

extern XidFate fate_look_up(FateCache *cache, TransactionId xid);

static inline XidFate
fate_of(FateCache *cache, TransactionId xid)
{
	uint32 slot = xid % FATE_CACHE_SIZE;

	if (cache->entries[slot].xid == xid && cache->entries[slot].fate != FATE_UNKNOWN)
		return cache->entries[slot].fate;
	return fate_look_up(cache, xid);
}

/* Neither this nor the next is for tuples with HEAP_MOVED. */
static inline XidFate
fate_of_inserter(FateCache *cache, HeapTupleHeader tuple)
{
	/* A frozen tuple has both hints, so the order matters. */
	if (tuple->t_infomask & HEAP_XMIN_COMMITTED)
		return FATE_COMMITTED;
	if (tuple->t_infomask & HEAP_XMIN_INVALID)
		return FATE_ABORTED;
	return fate_of(cache, HeapTupleHeaderGetRawXmin(tuple));
}

/* FATE_ABORTED also stands for a tuple that nobody deleted, or that was only locked. */
static inline XidFate
fate_of_deleter(FateCache *cache, HeapTupleHeader tuple, TransactionId *deleter)
{
	*deleter = InvalidTransactionId;
	if ((tuple->t_infomask & HEAP_XMAX_INVALID) || HEAP_XMAX_IS_LOCKED_ONLY(tuple->t_infomask))
		return FATE_ABORTED;

	*deleter = HeapTupleHeaderGetUpdateXid(tuple);
	if ((tuple->t_infomask & (HEAP_XMAX_COMMITTED | HEAP_XMAX_IS_MULTI)) == HEAP_XMAX_COMMITTED)
		return FATE_COMMITTED;
	return fate_of(cache, *deleter);
}

static inline bool
fate_is_commit(XidFate fate)
{
	return fate == FATE_COMMITTED || fate == FATE_COMMITTED_UNFLUSHED;
}

/* TransactionIdPrecedes(), inline, for the loops over tuples. */
static inline bool
xid_precedes(TransactionId a, TransactionId b)
{
	if (!TransactionIdIsNormal(a) || !TransactionIdIsNormal(b))
		return a < b;
	return NormalTransactionIdPrecedes(a, b);
}

/* InvalidTransactionId is older than any other. */
static inline TransactionId
xid_newer(TransactionId a, TransactionId b)
{
	return xid_precedes(a, b) ? b : a;
}

static inline TransactionId
xid_older(TransactionId a, TransactionId b)
{
	return xid_precedes(a, b) ? a : b;
}

#endif
