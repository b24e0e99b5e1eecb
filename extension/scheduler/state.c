/*
 * state.c
 *	  The scheduler's shared memory.
 *
 * Nothing is kept in tables, so the scheduler needs neither CREATE EXTENSION nor
 * a transaction ID.  After a restart it finds the queue again by looking.
 */
#include "postgres.h"

#include "storage/shmem.h"

#include "scheduler/roles.h"
#include "scheduler/scheduler.h"
#include "scheduler/state.h"

#define STATE_NAME "pg_upkeep scheduler"

SchedulerState *scheduler_state;

void
scheduler_request_memory(void)
{
	RequestAddinShmemSpace(sizeof(SchedulerState));
	RequestNamedLWLockTranche(STATE_NAME, 1);
	roles_request_memory();
}

void
scheduler_attach_memory(void)
{
	bool found;

	roles_attach_memory();
	scheduler_state = ShmemInitStruct(STATE_NAME, sizeof(SchedulerState), &found);
	if (found)
		return;

	memset(scheduler_state, 0, sizeof(SchedulerState));
	scheduler_state->lock = &GetNamedLWLockTranche(STATE_NAME)->lock;
	for (int i = 0; i < SLOTS; i++)
	{
		pg_atomic_init_u32(&scheduler_state->slots[i].cost_delay_microseconds, 0);
		pg_atomic_init_u32(&scheduler_state->slots[i].cost_limit, 0);
	}
}
