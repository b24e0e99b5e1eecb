/*
 * state.h
 *	  The scheduler's shared memory and its lock, and which of its processes this is.
 */
#ifndef UPKEEP_SCHEDULER_STATE_H
#define UPKEEP_SCHEDULER_STATE_H

#include "storage/lwlock.h"

/* A module's part of the shared memory.  Only that module knows what is in it. */
typedef struct SharedPart
{
	Size size;
	void **address;			  /* the module's pointer to it */
	void (*initialize)(void); /* NULL if zeroes will do */
} SharedPart;

typedef enum ProcessKind
{
	PROCESS_OTHER,
	PROCESS_LAUNCHER,
	PROCESS_INSPECTOR,
	PROCESS_JOB
} ProcessKind;

/* These two are for the postmaster's hooks.  The list of parts ends with NULL. */
extern void state_request_memory(const SharedPart *const *parts);
extern void state_attach_memory(const SharedPart *const *parts);

/* There is no shared memory unless the library is preloaded. */
extern bool state_exists(void);

extern void state_lock(LWLockMode mode);
extern void state_unlock(void);

/* An exclusive lock counts as a shared one too. */
extern bool state_is_locked(LWLockMode mode);

extern void state_become(ProcessKind kind);
extern bool state_runs_in(ProcessKind kind);

#endif
