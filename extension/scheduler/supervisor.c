/*
 * supervisor.c
 *	  Starts, cancels and collects the launcher's workers.
 *
 * Only the launcher can tell a worker to give way to another session.  So it
 * ends all its workers when it exits, and its successor waits until they are gone.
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
#include "scheduler/supervisor.h"
#include "scheduler/urgency.h"

#define TAKE_OVER_POLL_MILLISECONDS 100

/* A shortage of processes is logged at most once in this time. */
#define WARNING_MILLISECONDS (10 * 60 * 1000)

/* A job that has been stuck for longer than both of these may have to yield its worker. */
#define STALLED_NAPTIMES 4
#define STALLED_MILLISECONDS 2000

/* A worker's caches grow with each table, so it is replaced after this many. */
#define JOBS_PER_WORKER 2000

static BackgroundWorkerHandle *handles[SLOTS];
static TimestampTz last_seen_moving[SLOTS];
static int jobs_left[SLOTS];

static void
terminate_workers(int code, Datum unused)
{
	for (int i = 0; i < SLOTS; i++)
		if (handles[i] != NULL)
			TerminateBackgroundWorker(handles[i]);
}

void
supervisor_take_over(void)
{
	while (!slots_free_abandoned())
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 TAKE_OVER_POLL_MILLISECONDS, WaitEventExtensionNew("UpkeepScheduler"));
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	before_shmem_exit(terminate_workers, 0);
}

bool
supervisor_has_worker(int slot_number)
{
	Assert(state_runs_in(PROCESS_LAUNCHER));
	return handles[slot_number] != NULL;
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
supervisor_start(int slot_number, const Job *job)
{
	static TimestampTz warned_at;
	TimestampTz now = GetCurrentTimestamp();
	uint64 ticket = slots_assign(slot_number, job);

	Assert(!supervisor_has_worker(slot_number));
	budget_divide();

	last_seen_moving[slot_number] = now;
	jobs_left[slot_number] = JOBS_PER_WORKER - 1;
	if (register_worker(slot_number, ticket))
		return true;

	(void) slots_free(slot_number, &(Job){0});
	if (TimestampDifferenceExceeds(warned_at, now, WARNING_MILLISECONDS))
	{
		warned_at = now;
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("pg_upkeep: scheduler is out of background worker slots"),
				errhint("You might need to increase \"%s\".", "max_worker_processes"));
	}
	return false;
}

/*
 * Returns the slot's job if that has just ended.  The slot is freed if the worker has
 * exited.  Otherwise the worker is waiting, and must be handed a job or dismissed.
 */
bool
supervisor_collect(int slot_number, Job *job)
{
	pid_t pid;

	if (handles[slot_number] == NULL)
		return false;
	if (GetBackgroundWorkerPid(handles[slot_number], &pid) != BGWH_STOPPED)
		return slots_take_result(slot_number, job);

	pfree(handles[slot_number]);
	handles[slot_number] = NULL;
	return slots_free(slot_number, job);
}

/* Returns false if the worker is to take no more jobs. */
bool
supervisor_hand_over(int slot_number, const Job *job)
{
	if (jobs_left[slot_number] == 0)
		return false;

	/* The budget must be there before the worker can look for it. */
	budget_divide_for(slot_number, job);
	if (!slots_hand_over(slot_number, job))
		return false;
	jobs_left[slot_number]--;
	last_seen_moving[slot_number] = GetCurrentTimestamp();
	return true;
}

/* A worker never reloads the configuration, so the present ones get no further job. */
void
supervisor_note_reload(void)
{
	memset(jobs_left, 0, sizeof(jobs_left));
}

static void
watch(int slot_number, const LockData *locks)
{
	const Slot *slot;
	pid_t worker;
	pid_t waiter = 0;
	Oid database;
	Oid table_owner;
	bool insists;
	bool claimed;

	state_lock(LW_SHARED);
	slot = slots_get(slot_number);
	worker = slot->pid;
	database = slot->job.target.database;

	/* Any role can queue for a lock, so a job that is freezing does not give way to every waiter.
	 */
	table_owner = slot->job.freezing ? slot->job.target.owning_role : InvalidOid;
	insists = locks != NULL && urgency_insists(&slot->job);
	state_unlock();

	if (worker == 0 || !blocking_is_stalled(worker))
		last_seen_moving[slot_number] = GetCurrentTimestamp();
	if (worker == 0)
		return;
	if (locks != NULL && !insists)
		waiter = blocking_find_waiter(locks, worker, table_owner);
	claimed = claim_exists(database);

	/* If the job has begun to freeze meanwhile, the waiter was judged by the wrong rule. */
	state_lock(LW_EXCLUSIVE);
	if (waiter != 0 && (OidIsValid(table_owner) || !slot->job.freezing))
		slots_cancel(slot_number, OUTCOME_GAVE_WAY,
					 psprintf("process %d was waiting for a lock", (int) waiter));
	else if (claimed)
		slots_cancel(slot_number, OUTCOME_GAVE_WAY, "a command needed the database to itself");

	/*
	 * The signal is repeated until the worker is gone.  Our lock keeps the worker from
	 * leaving its slot, so the signal cannot reach another process with its PID.
	 */
	if (slot->cancelled && slot->pid != 0)
		(void) kill(slot->pid, SIGINT);
	state_unlock();
}

/* Cancels the workers that are in somebody's way, and signals all that have been cancelled. */
void
supervisor_watch(void)
{
	const LockData *locks = blocking_read_locks();

	for (int i = 0; i < SLOTS; i++)
		if (supervisor_has_worker(i))
			watch(i, locks);
}

/* Returns the slot of a job that has long been waiting for a lock or a pin, or -1. */
static int
find_stalled(void)
{
	int64 patience = Max((int64) STALLED_NAPTIMES * scheduler_naptime, STALLED_MILLISECONDS);
	TimestampTz now = GetCurrentTimestamp();

	for (int i = FIRST_JOB_SLOT; i < SLOTS; i++)
	{
		if (supervisor_has_worker(i) &&
			now >= TimestampTzPlusMilliseconds(last_seen_moving[i], patience))
			return i;
	}
	return -1;
}

bool
supervisor_has_stalled_job(void)
{
	return find_stalled() >= 0;
}

void
supervisor_cancel_stalled_job(void)
{
	int slot_number = find_stalled();

	if (slot_number < 0)
		return;
	state_lock(LW_EXCLUSIVE);
	slots_cancel(slot_number, OUTCOME_GAVE_WAY,
				 "it was stuck behind a lock or a pin while another table needed its worker");
	state_unlock();
}

void
supervisor_stop_all(const char *reason)
{
	state_lock(LW_EXCLUSIVE);
	for (int i = 0; i < SLOTS; i++)
		slots_cancel(i, OUTCOME_STOPPED, reason);
	state_unlock();
}

void
supervisor_stop_unless_freezing(const char *reason)
{
	state_lock(LW_EXCLUSIVE);
	for (int i = FIRST_JOB_SLOT; i < SLOTS; i++)
		if (!slots_get(i)->job.freezing && !slots_get(i)->job.need.drop)
			slots_cancel(i, OUTCOME_STOPPED, reason);
	state_unlock();
}

/*
 * Stops the job of a table that an inspector has found excluded.  With NULL, stops the jobs
 * whose own names are excluded, because no process may be free for an inspector while they run.
 */
void
supervisor_stop_excluded(const Target *excluded)
{
	state_lock(LW_EXCLUSIVE);
	for (int i = FIRST_JOB_SLOT; i < SLOTS; i++)
	{
		const Target *target = &slots_get(i)->job.target;

		if (excluded != NULL ?
				target->database == excluded->database && target->table == excluded->table :
				patterns_match(scheduler_exclude, NameStr(target->database_name),
							   NameStr(target->schema_name), NameStr(target->table_name)))
			slots_cancel(i, OUTCOME_STOPPED, "the table was excluded");
	}
	state_unlock();
}
