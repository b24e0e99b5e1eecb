/*
 * reports.c
 *	  Carries an inspector's findings to the launcher.
 *
 * The message queue lies in the main shared memory, so an inspection cannot
 * fail for lack of a dynamic segment.  It is made anew for each inspector, and
 * neither side detaches: the launcher learns from the postmaster that the
 * inspector has gone, and an inspector does not outlive its launcher.
 */
#include "postgres.h"

#include "storage/proc.h"
#include "storage/shm_mq.h"
#include "utils/memutils.h"

#include "scheduler/reports.h"

static MemoryContext memory;
static shm_mq_handle *channel;

static void
attach(shm_mq *queue)
{
	MemoryContext previous;

	if (memory == NULL)
		memory = AllocSetContextCreate(TopMemoryContext, "pg_upkeep reports", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(memory);
	previous = MemoryContextSwitchTo(memory);
	channel = shm_mq_attach(queue, NULL, NULL);
	MemoryContextSwitchTo(previous);
}

/* No inspector may be running. */
void
reports_open(void)
{
	shm_mq *queue = shm_mq_create(scheduler_state->reports, sizeof(scheduler_state->reports));

	shm_mq_set_receiver(queue, MyProc);
	attach(queue);
}

/* Never waits. */
bool
reports_receive(Report *report)
{
	Size size;
	void *message;

	if (channel == NULL || shm_mq_receive(channel, &size, &message, true) != SHM_MQ_SUCCESS)
		return false;
	Assert(size == sizeof(Report));
	memcpy(report, message, sizeof(Report));
	return true;
}

void
reports_send(const Report *report)
{
	if (channel == NULL)
	{
		shm_mq *queue = (shm_mq *) scheduler_state->reports;

		shm_mq_set_sender(queue, MyProc);
		attach(queue);
	}
	if (shm_mq_send(channel, sizeof(Report), report, false, true) != SHM_MQ_SUCCESS)
		elog(ERROR, "could not report to the scheduler");
}
