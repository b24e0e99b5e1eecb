/*
 * probe.c
 *	  Lets a test hold a vacuum at a named point.
 *
 * At each point a process briefly takes shared advisory locks, so it stops while
 * the test holds one of them exclusively.  The first key is the hash of the
 * point's name; the second is a block number, ANY_PROCESS or ANY_WORKER.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "common/hashfn.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "storage/proc.h"

#include "observer.h"

PG_MODULE_MAGIC;

#define ANY_PROCESS (-1)
#define ANY_WORKER (-2)

static void
pass_gate(const char *point, int32 key)
{
	uint32 name = hash_bytes((const unsigned char *) point, (int) strlen(point));
	int timeout = LockTimeout;
	LOCKTAG tag;

	/* An early pass gives up on any lock almost at once, but has to stay at a gate. */
	if (strncmp(point, "early ", strlen("early ")) == 0)
		LockTimeout = 0;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, name, key, 2);
	(void) LockAcquire(&tag, ShareLock, false, false);
	LockRelease(&tag, ShareLock, false);
	LockTimeout = timeout;
}

static void
observer(const char *point, BlockNumber block)
{
	pass_gate(point, ANY_PROCESS);
	if (IsParallelWorker())
		pass_gate(point, ANY_WORKER);
	if (BlockNumberIsValid(block))
		pass_gate(point, (int32) block);
}

void
_PG_init(void)
{
	*find_rendezvous_variable(UPKEEP_OBSERVER_VARIABLE) = (void *) observer;
}
