/*
 * slots.c
 *	  The launcher's hold on its workers: starting, cancelling and collecting them.
 *
 * No worker outlives its launcher, because nobody would make it give way.
 */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "scheduler/blocking.h"
#include "scheduler/budget.h"
#include "scheduler/slots.h"

#define TAKE_OVER_POLL_MILLISECONDS 100

static BackgroundWorkerHandle *handles[SLOTS];

static void
terminate_workers(int code, Datum unused)
{
	for (int i = 0; i < SLOTS; i++)
		if (handles[i] != NULL)
			TerminateBackgroundWorker(handles[i]);
}

/* Returns false while a worker of an earlier launcher is still there. */
static bool
free_old_slots(void)
{
	bool all_free = true;

	state_lock(LW_EXCLUSIVE);
	for (int i = 0; i < SLOTS; i++)
	{
		if (scheduler_state->slots[i].pid == 0)
			scheduler_state->slots[i].ticket = 0;
		else
			all_free = false;
	}
	state_unlock();
	return all_free;
}

void
slots_take_over(void)
{
	while (!free_old_slots())
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 TAKE_OVER_POLL_MILLISECONDS, WaitEventExtensionNew("UpkeepScheduler"));
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	before_shmem_exit(terminate_workers, 0);
}

bool
slots_in_use(int slot_number)
{
	return handles[slot_number] != NULL;
}

static void
free_slot(Slot *slot)
{
	state_lock(LW_EXCLUSIVE);
	slot->ticket = 0;
	slot->pid = 0;
	state_unlock();
}

static bool
register_worker(int slot_number, uint64 ticket)
{
	const char *type = slot_number == INSPECTOR_SLOT ? "pg_upkeep inspector" : "pg_upkeep job";
	BackgroundWorker worker = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_function_name = "upkeep_scheduler_worker_main",
		.bgw_main_arg = Int32GetDatum(slot_number),
		.bgw_notify_pid = MyProcPid,
	};
	MemoryContext memory = MemoryContextSwitchTo(TopMemoryContext);
	bool registered;

	strlcpy(worker.bgw_name, type, BGW_MAXLEN);
	strlcpy(worker.bgw_type, type, BGW_MAXLEN);
	strlcpy(worker.bgw_library_name, MyBgworkerEntry->bgw_library_name, MAXPGPATH);
	memcpy(worker.bgw_extra, &ticket, sizeof(ticket));
	registered = RegisterDynamicBackgroundWorker(&worker, &handles[slot_number]);
	MemoryContextSwitchTo(memory);
	return registered;
}

/* Returns false if the server has no process to spare. */
bool
slots_start(int slot_number, const Job *job)
{
	static bool warned = false;
	Slot *slot = &scheduler_state->slots[slot_number];

	state_lock(LW_EXCLUSIVE);
	slot->ticket = ++scheduler_state->tickets;
	slot->job = *job;
	slot->job.outcome = OUTCOME_FAILED;
	slot->cancelled = false;
	state_unlock();
	budget_divide();

	if (register_worker(slot_number, slot->ticket))
	{
		warned = false;
		return true;
	}

	free_slot(slot);
	if (!warned)
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("pg_upkeep: scheduler is out of background worker slots"),
				errhint("You might need to increase \"%s\".", "max_worker_processes"));
	warned = true;
	return false;
}

static void
explain_failure(const Slot *slot, Job *job)
{
	if (!slot->cancelled)
	{
		if (job->message[0] == '\0')
			strlcpy(job->message, "the process ended early; see the server log", MESSAGE_SIZE);
		return;
	}

	job->outcome = slot->cancel_outcome;
	if (job->outcome == OUTCOME_STOPPED)
		strlcpy(job->message, "the scheduler was turned off", MESSAGE_SIZE);
	else if (slot->waiter == 0)
		strlcpy(job->message, "a command needed the database to itself", MESSAGE_SIZE);
	else
		snprintf(job->message, MESSAGE_SIZE, "process %d was waiting for a lock",
				 (int) slot->waiter);
}

/* If the slot's worker has exited, frees the slot and returns its job. */
bool
slots_collect(int slot_number, Job *job)
{
	Slot *slot = &scheduler_state->slots[slot_number];
	pid_t pid;

	if (handles[slot_number] == NULL ||
		GetBackgroundWorkerPid(handles[slot_number], &pid) != BGWH_STOPPED)
		return false;

	pfree(handles[slot_number]);
	handles[slot_number] = NULL;
	*job = slot->job;
	if (job->outcome == OUTCOME_FAILED)
		explain_failure(slot, job);
	free_slot(slot);
	return true;
}

/*
 * This is repeated until the worker is gone.  The lock keeps it from leaving its
 * slot, so the signal cannot reach another process with its PID.
 */
static void
cancel(Slot *slot, Outcome outcome, pid_t waiter)
{
	state_lock(LW_EXCLUSIVE);
	if (slot->pid != 0)
	{
		slot->cancelled = true;
		slot->cancel_outcome = outcome;
		slot->waiter = waiter;
		(void) kill(slot->pid, SIGINT);
	}
	state_unlock();
}

void
slots_give_way(void)
{
	const LockData *locks = blocking_read_locks();

	for (int i = 0; i < SLOTS; i++)
	{
		Slot *slot = &scheduler_state->slots[i];
		pid_t worker;
		pid_t waiter;
		Oid database;

		state_lock(LW_SHARED);
		worker = slot->pid;
		database = slot->job.target.database;
		state_unlock();
		if (worker == 0)
			continue;

		waiter = locks != NULL ? blocking_find_waiter(locks, worker) : 0;
		if (waiter != 0 || blocking_database_is_claimed(database))
			cancel(slot, OUTCOME_GAVE_WAY, waiter);
	}
}

void
slots_stop_all(void)
{
	for (int i = 0; i < SLOTS; i++)
		cancel(&scheduler_state->slots[i], OUTCOME_STOPPED, 0);
}
