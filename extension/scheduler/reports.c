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

#define QUEUE_BYTES 65536

/* The server's message queue does its own locking. */
static shm_mq *queue;

const SharedPart reports_part = {.size = QUEUE_BYTES, .address = (void **) &queue};

static MemoryContext memory;
static shm_mq_handle *channel;

static void
attach(void)
{
	MemoryContext previous;

	if (memory == NULL)
		memory = AllocSetContextCreate(TopMemoryContext, "pg_upkeep reports", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(memory);
	previous = MemoryContextSwitchTo(memory);
	channel = shm_mq_attach(queue, NULL, NULL);
	MemoryContextSwitchTo(previous);
}

/* Makes an empty queue for the next inspector.  The previous one must have exited. */
void
reports_open(void)
{
	Assert(state_runs_in(PROCESS_LAUNCHER));
	shm_mq_set_receiver(shm_mq_create(queue, QUEUE_BYTES), MyProc);
	attach();
}

/* Never waits. */
bool
reports_receive(Report *report)
{
	Size size;
	void *message;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	if (channel == NULL || shm_mq_receive(channel, &size, &message, true) != SHM_MQ_SUCCESS)
		return false;
	Assert(size == sizeof(Report));
	memcpy(report, message, sizeof(Report));
	return true;
}

void
reports_send(const Report *report)
{
	Assert(state_runs_in(PROCESS_INSPECTOR));
	if (channel == NULL)
	{
		shm_mq_set_sender(queue, MyProc);
		attach();
	}
	if (shm_mq_send(channel, sizeof(Report), report, false, true) != SHM_MQ_SUCCESS)
		elog(ERROR, "could not report to the scheduler");
}
