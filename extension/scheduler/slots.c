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
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "library.h"
#include "scheduler/blocking.h"
#include "scheduler/budget.h"
#include "scheduler/claim.h"
#include "scheduler/patterns.h"
#include "scheduler/settings.h"
#include "scheduler/slots.h"

#define TAKE_OVER_POLL_MILLISECONDS 100

/* A shortage of processes is logged at most so often. */
#define WARNING_MILLISECONDS (10 * 60 * 1000)

/* A job that has been stalled for both of these may have to yield its worker. */
#define STALLED_NAPTIMES 4
#define STALLED_MILLISECONDS 2000

static BackgroundWorkerHandle *handles[SLOTS];
static TimestampTz last_seen_moving[SLOTS];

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
	strlcpy(worker.bgw_library_name, library_path(), MAXPGPATH);
	memcpy(worker.bgw_extra, &ticket, sizeof(ticket));
	registered = RegisterDynamicBackgroundWorker(&worker, &handles[slot_number]);
	MemoryContextSwitchTo(memory);
	return registered;
}

/* Returns false if the server has no process to spare. */
bool
slots_start(int slot_number, const Job *job)
{
	static TimestampTz warned_at;
	TimestampTz now = GetCurrentTimestamp();
	Slot *slot = &scheduler_state->slots[slot_number];

	state_lock(LW_EXCLUSIVE);
	slot->ticket = ++scheduler_state->tickets;
	slot->job = *job;
	slot->job.outcome = OUTCOME_FAILED;
	slot->cancelled = false;
	state_unlock();
	budget_divide();

	last_seen_moving[slot_number] = now;
	if (register_worker(slot_number, slot->ticket))
		return true;

	free_slot(slot);
	if (TimestampDifferenceExceeds(warned_at, now, WARNING_MILLISECONDS))
	{
		warned_at = now;
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("pg_upkeep: scheduler is out of background worker slots"),
				errhint("You might need to increase \"%s\".", "max_worker_processes"));
	}
	return false;
}

static void
explain_failure(const Slot *slot, Job *job)
{
	if (slot->cancelled)
	{
		job->outcome = slot->cancel_outcome;
		job->message = slot->cancel_reason;
	}
	else if (job->message.text[0] == '\0')
		job->message = (Message){.text = "the process ended early; see the server log"};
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

/* The caller has the lock.  The first reason is the one that is kept. */
static void
cancel(Slot *slot, Outcome outcome, const char *reason)
{
	if (slot->ticket == 0 || slot->cancelled)
		return;
	slot->cancelled = true;
	slot->cancel_outcome = outcome;
	slot->cancel_reason = (Message){0};
	strlcpy(slot->cancel_reason.text, reason, MESSAGE_SIZE);
}

static void
watch(int slot_number, const LockData *locks)
{
	Slot *slot = &scheduler_state->slots[slot_number];
	pid_t worker;
	pid_t waiter = 0;
	Oid database;
	Oid table_owner;
	bool claimed;

	state_lock(LW_SHARED);
	worker = slot->pid;
	database = slot->job.target.database;

	/* Anybody can queue for a lock, so that must not be enough to hold off freezing. */
	table_owner = slot->job.freezing ? slot->job.target.owning_role : InvalidOid;
	state_unlock();

	if (worker == 0 || !blocking_is_stalled(worker))
		last_seen_moving[slot_number] = GetCurrentTimestamp();
	if (worker == 0)
		return;
	if (locks != NULL)
		waiter = blocking_find_waiter(locks, worker, table_owner);
	claimed = claim_exists(database);

	state_lock(LW_EXCLUSIVE);
	if (waiter != 0 && (OidIsValid(table_owner) || !slot->job.freezing))
		cancel(slot, OUTCOME_GAVE_WAY, psprintf("process %d was waiting for a lock", (int) waiter));
	else if (claimed)
		cancel(slot, OUTCOME_GAVE_WAY, "a command needed the database to itself");

	/*
	 * This is repeated until the worker is gone.  The lock keeps it from leaving its
	 * slot, so the signal cannot reach another process with its PID.
	 */
	if (slot->cancelled && slot->pid != 0)
		(void) kill(slot->pid, SIGINT);
	state_unlock();
}

/* Cancels the workers that are in somebody's way, and signals all that have been cancelled. */
void
slots_watch(void)
{
	const LockData *locks = blocking_read_locks();

	for (int i = 0; i < SLOTS; i++)
		if (slots_in_use(i))
			watch(i, locks);
}

/* The slot of a job that has long been getting nowhere, or NULL. */
static Slot *
find_stalled(void)
{
	int64 patience = Max((int64) STALLED_NAPTIMES * scheduler_naptime, STALLED_MILLISECONDS);
	TimestampTz now = GetCurrentTimestamp();

	for (int i = INSPECTOR_SLOT + 1; i < SLOTS; i++)
	{
		if (slots_in_use(i) && now >= TimestampTzPlusMilliseconds(last_seen_moving[i], patience))
			return &scheduler_state->slots[i];
	}
	return NULL;
}

bool
slots_have_stalled(void)
{
	return find_stalled() != NULL;
}

void
slots_free_stalled(void)
{
	Slot *slot = find_stalled();

	if (slot == NULL)
		return;
	state_lock(LW_EXCLUSIVE);
	cancel(slot, OUTCOME_GAVE_WAY,
		   "it was stuck behind a lock or a pin while another table needed its worker");
	state_unlock();
}

void
slots_stop_all(const char *reason)
{
	state_lock(LW_EXCLUSIVE);
	for (int i = 0; i < SLOTS; i++)
		cancel(&scheduler_state->slots[i], OUTCOME_STOPPED, reason);
	state_unlock();
}

/*
 * Stops the job of a table that an inspector has found excluded.  Without one, stops the jobs
 * that are excluded by name: there may be no process for an inspector while they run.
 */
void
slots_stop_excluded(const Target *excluded)
{
	state_lock(LW_EXCLUSIVE);
	for (int i = INSPECTOR_SLOT + 1; i < SLOTS; i++)
	{
		Slot *slot = &scheduler_state->slots[i];
		const Target *target = &slot->job.target;

		if (excluded != NULL ?
				target->database == excluded->database && target->table == excluded->table :
				patterns_match(scheduler_exclude, NameStr(target->database_name),
							   NameStr(target->schema_name), NameStr(target->table_name)))
			cancel(slot, OUTCOME_STOPPED, "the table was excluded");
	}
	state_unlock();
}
