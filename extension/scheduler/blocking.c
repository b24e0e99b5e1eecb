/*
 * blocking.c
 *	  Finds out whether a worker is in somebody's way, or somebody in its way.
 *
 * The launcher looks from outside, because a worker cannot: it may be asleep on
 * a pinned page, or the lock may be that of one of its parallel workers.  If our
 * workers posed as autovacuum, the server would cancel them for a waiter by itself.
 * But it would also do so for a waiting autovacuum, which would then start hours
 * of our work over again.
 */
#include "postgres.h"

#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "compat/vacuum.h"
#include "scheduler/blocking.h"
#include "scheduler/roles.h"
#include "scheduler/state.h"

/*
 * If the waiter is in a deadlock with a worker, the worker must be gone before the
 * waiter's own deadlock check fails it.  So half of deadlock_timeout counts as long.
 */
static bool
has_waited_long(TimestampTz since)
{
	return since != 0 &&
		   TimestampDifferenceExceeds(since, GetCurrentTimestamp(), DeadlockTimeout / 2);
}

static bool
is_autovacuum(const PGPROC *process)
{
	return (process->statusFlags & PROC_IS_AUTOVACUUM) != 0;
}

/* Copying the lock table stalls everyone, so this returns NULL unless someone has waited long. */
LockData *
blocking_read_locks(void)
{
	Assert(state_runs_in(PROCESS_LAUNCHER) && !state_is_locked(LW_SHARED));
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

static bool
deserves_way(pid_t waiter, Oid table_owner)
{
	const PGPROC *process = BackendPidGetProc(waiter);

	return process != NULL && !is_autovacuum(process) &&
		   (!OidIsValid(table_owner) || roles_have_say(process, table_owner));
}

/*
 * Returns a process to which the worker must give way, or 0.  If table_owner is
 * valid, only a process that has a say over that role's tables counts.
 */
pid_t
blocking_find_waiter(const LockData *locks, pid_t worker, Oid table_owner)
{
	const LockInstanceData *end = locks->locks + locks->nelements;

	for (const LockInstanceData *holder = locks->locks; holder < end; holder++)
	{
		if (holder->leaderPid != worker)
			continue;
		for (const LockInstanceData *waiter = locks->locks; waiter < end; waiter++)
		{
			if (blocks(holder, waiter) && has_waited_long(waiter->waitStart) &&
				deserves_way(waiter->pid, table_owner))
				return waiter->pid;
		}
	}
	return 0;
}

/* Whether the worker or one of its parallel workers waits for a relation's lock, or for a pin. */
bool
blocking_is_stalled(pid_t worker)
{
	const PGPROC *leader = BackendPidGetProc(worker);

	for (uint32 i = 0; leader != NULL && i < ProcGlobal->allProcCount; i++)
	{
		const volatile PGPROC *process = &ProcGlobal->allProcs[i];
		uint32 event = process->wait_event_info;

		if ((process == leader || process->lockGroupLeader == leader) &&
			(event == (PG_WAIT_LOCK | LOCKTAG_RELATION) || event == COMPAT_WAIT_EVENT_BUFFER_PIN))
			return true;
	}
	return false;
}
