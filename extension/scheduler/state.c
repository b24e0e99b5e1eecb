/*
 * state.c
 *	  The scheduler's shared memory and its lock, and which of its processes this is.
 *
 * Each module declares its own part of the memory, and is the only one to write
 * it.  One lock serves all parts, so that a change can span several of them.
 *
 * Nothing is kept in tables, so the scheduler needs neither CREATE EXTENSION nor
 * a transaction ID.  After a restart, its inspections fill the queue again.
 */
#include "postgres.h"

#include "storage/shmem.h"

#include "scheduler/state.h"

#define STATE_NAME "pg_upkeep scheduler"

/* The memory begins with the address of the lock, which only the postmaster can look up. */
#define HEADER_SIZE MAXALIGN(sizeof(LWLock *))

static LWLock *lock;
static ProcessKind own_kind = PROCESS_OTHER;

static Size
memory_size(const SharedPart *const *parts)
{
	Size size = HEADER_SIZE;

	for (; *parts != NULL; parts++)
		size += MAXALIGN((*parts)->size);
	return size;
}

void
state_request_memory(const SharedPart *const *parts)
{
	RequestAddinShmemSpace(memory_size(parts));
	RequestNamedLWLockTranche(STATE_NAME, 1);
}

void
state_attach_memory(const SharedPart *const *parts)
{
	bool found;
	char *memory = ShmemInitStruct(STATE_NAME, memory_size(parts), &found);

	Assert(LWLockHeldByMeInMode(AddinShmemInitLock, LW_EXCLUSIVE));
	if (!found)
	{
		memset(memory, 0, memory_size(parts));
		*(LWLock **) memory = &GetNamedLWLockTranche(STATE_NAME)->lock;
	}
	lock = *(LWLock **) memory;

	for (memory += HEADER_SIZE; *parts != NULL; parts++)
	{
		*(*parts)->address = memory;
		memory += MAXALIGN((*parts)->size);
		if (!found && (*parts)->initialize != NULL)
			(*parts)->initialize();
	}
}

bool
state_exists(void)
{
	return lock != NULL;
}

void
state_lock(LWLockMode mode)
{
	Assert(!state_is_locked(LW_SHARED));
	LWLockAcquire(lock, mode);
}

void
state_unlock(void)
{
	LWLockRelease(lock);
}

bool
state_is_locked(LWLockMode mode)
{
	return mode == LW_SHARED ? LWLockHeldByMe(lock) : LWLockHeldByMeInMode(lock, mode);
}

void
state_become(ProcessKind kind)
{
	Assert(own_kind == PROCESS_OTHER);
	own_kind = kind;
}

bool
state_runs_in(ProcessKind kind)
{
	return own_kind == kind;
}
