/*
 * blocking.c
 *	  Finds out whether a worker is in somebody's way.
 *
 * The launcher looks from outside, because a worker cannot: it may be asleep on
 * a pinned page, or the lock may be that of one of its parallel workers.  Posing
 * as autovacuum would have the server do this, but then an autovacuum against
 * wraparound would cancel hours of our work, only to start it again.
 */
#include "postgres.h"

#include "catalog/pg_database_d.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/timestamp.h"

#include "scheduler/blocking.h"

/*
 * DROP DATABASE, and whatever else needs a database to itself, does not wait on
 * a lock.  It takes the one that keeps new sessions out, and polls for 5 s.
 */
bool
blocking_database_is_claimed(Oid database)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

/* If a waiter is in a deadlock with us, we must be gone before its own check fails it. */
static bool
has_waited_long(TimestampTz since)
{
	return since != 0 &&
		   TimestampDifferenceExceeds(since, GetCurrentTimestamp(), DeadlockTimeout / 2);
}

static bool
is_autovacuum(const PGPROC *process)
{
	return process != NULL && (process->statusFlags & PROC_IS_AUTOVACUUM);
}

/* Copying the lock table stalls everyone, so this returns NULL unless someone has waited long. */
LockData *
blocking_read_locks(void)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		PGPROC *process = &ProcGlobal->allProcs[i];

		if (process->waitLock != NULL && !is_autovacuum(process) &&
			has_waited_long((TimestampTz) pg_atomic_read_u64(&process->waitStart)))
			return GetLockStatusData();
	}
	return NULL;
}

static bool
blocks(const LockInstanceData *holder, const LockInstanceData *waiter)
{
	return waiter->waitLockMode != NoLock && waiter->leaderPid != holder->leaderPid &&
		   memcmp(&holder->locktag, &waiter->locktag, sizeof(LOCKTAG)) == 0 &&
		   (GetLockTagsMethodTable(&waiter->locktag)->conflictTab[waiter->waitLockMode] &
			holder->holdMask) != 0;
}

/* Returns a process to which the worker must give way, or 0. */
pid_t
blocking_find_waiter(const LockData *locks, pid_t worker)
{
	const LockInstanceData *end = locks->locks + locks->nelements;

	for (const LockInstanceData *holder = locks->locks; holder < end; holder++)
	{
		if (holder->leaderPid != worker)
			continue;
		for (const LockInstanceData *waiter = locks->locks; waiter < end; waiter++)
		{
			if (blocks(holder, waiter) && has_waited_long(waiter->waitStart) &&
				!is_autovacuum(BackendPidGetProc(waiter->pid)))
				return waiter->pid;
		}
	}
	return 0;
}
