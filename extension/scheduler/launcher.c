/*
 * launcher.c
 *	  The process that decides when which table is vacuumed.
 *
 * The files of this directory:
 *
 *	launcher.c		the main loop: rounds of inspections, and starting jobs
 *	databases.c		which databases need an inspection
 *	slots.c			starting, cancelling and collecting workers
 *	blocking.c		whether a worker is in somebody's way
 *	drop.c			DROP DATABASE waits for the workers
 *	budget.c		each job's share of the cost budget
 *	worker.c		a worker's start, settings and errors
 *	inspect.c		an inspector: finds a database's large tables
 *	job.c			a job: vacuums and analyzes one table
 *	facts.c			one table's counters, ages and thresholds
 *	policy.c		decisions, without side effects
 *	queue.c			the tables that are due, their back-off, and the history
 *	state.c			shared memory
 *	views.c			what SQL sees of it
 *	settings.c		the settings; patterns.c and hours.c parse two kinds of them
 *
 * The launcher is connected to no database, and never waits for a table.  It
 * runs also while the scheduler is off, so that a reload can turn that on.
 */
#include "postgres.h"

#include <dlfcn.h>

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "scheduler/blocking.h"
#include "scheduler/budget.h"
#include "scheduler/databases.h"
#include "scheduler/drop.h"
#include "scheduler/queue.h"
#include "scheduler/scheduler.h"
#include "scheduler/settings.h"
#include "scheduler/slots.h"
#include "scheduler/worker.h"

#define LAUNCHER_NAME "pg_upkeep scheduler"
#define RESTART_SECONDS 1

/* How often it looks for waiters while it has workers. */
#define WATCH_MILLISECONDS 100

PGDLLEXPORT void upkeep_scheduler_main(Datum unused);

static TimestampTz next_round; /* 0 if the settings have changed since the last one began */

static void
collect_workers(void)
{
	Job job;

	if (slots_collect(INSPECTOR_SLOT, &job))
	{
		if (job.outcome != OUTCOME_DONE)
			databases_recheck(job.target.database);
		else if (!job.found_large_tables)
			databases_disregard_age(job.target.database);
	}

	for (int i = INSPECTOR_SLOT + 1; i < SLOTS; i++)
	{
		if (!slots_collect(i, &job))
			continue;
		queue_finish(&job);
		databases_recheck(job.target.database);
	}
}

/* Databases are inspected one after the other.  Returns false when the round is over. */
static bool
continue_round(void)
{
	while (!slots_in_use(INSPECTOR_SLOT))
	{
		Job job = {.target.database = databases_next()};

		if (!OidIsValid(job.target.database))
			return false;
		if (blocking_database_is_claimed(job.target.database) || !slots_start(INSPECTOR_SLOT, &job))
			databases_recheck(job.target.database);
	}
	return true;
}

/*
 * The size of the largest table that may be started now, and a slot for it.
 *
 * When every worker has been at its table for long, a table of at most half the
 * size of the smallest of those gets a worker in addition.  So a small, busy
 * table never waits for hours, and the halving keeps the additions few.
 */
static BlockNumber
room_for_job(int *free_slot)
{
	TimestampTz now = GetCurrentTimestamp();
	BlockNumber smallest = MaxBlockNumber;
	bool all_take_long = true;
	int running = 0;

	state_lock(LW_SHARED);
	for (int i = INSPECTOR_SLOT + 1; i < SLOTS; i++)
	{
		const Job *job = &scheduler_state->slots[i].job;

		if (!slots_in_use(i))
		{
			*free_slot = i;
			continue;
		}
		running++;
		smallest = Min(smallest, job->need.pages);
		all_take_long &= TimestampDifferenceExceeds(job->started_at, now, scheduler_naptime);
	}
	state_unlock();

	if (running < scheduler_max_workers)
		return MaxBlockNumber;
	return all_take_long && running < SLOTS - 1 ? smallest / 2 : 0;
}

static void
start_jobs(void)
{
	int slot_number = 0;
	Job job;

	while (queue_take(room_for_job(&slot_number), &job))
	{
		if (blocking_database_is_claimed(job.target.database))
		{
			job.outcome = OUTCOME_LOCKED;
			queue_finish(&job);
		}
		else if (!slots_start(slot_number, &job))
		{
			queue_put_back(&job);
			return;
		}
	}
}

static bool
has_workers(void)
{
	for (int i = 0; i < SLOTS; i++)
		if (slots_in_use(i))
			return true;
	return false;
}

/* The postmaster sets the latch when a worker starts or exits. */
static void
nap(void)
{
	long milliseconds = -1;

	if (scheduler_enabled && !slots_in_use(INSPECTOR_SLOT))
		milliseconds = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), next_round);
	if (has_workers() && (milliseconds < 0 || milliseconds > WATCH_MILLISECONDS))
		milliseconds = WATCH_MILLISECONDS;

	(void) WaitLatch(MyLatch,
					 WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (milliseconds >= 0 ? WL_TIMEOUT : 0),
					 milliseconds, WaitEventExtensionNew("UpkeepScheduler"));
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

static void
take_turn(void)
{
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
		databases_recheck_all();
		next_round = 0;
	}

	collect_workers();
	if (!scheduler_enabled)
	{
		slots_stop_all();
		queue_clear();
		return;
	}

	if (has_workers())
		slots_give_way();

	/* Only between rounds is the queue complete, so that the most urgent table comes first. */
	if (!continue_round())
	{
		if (next_round != 0)
			start_jobs();
		if (GetCurrentTimestamp() >= next_round)
		{
			next_round = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), scheduler_naptime);
			databases_begin_round();
			(void) continue_round();
		}
	}
	budget_divide();
}

void
upkeep_scheduler_main(Datum unused)
{
	MemoryContext turn_memory;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	worker_force_common_settings();
	worker_force_setting("lock_timeout", "0");
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);

	slots_take_over();
	queue_clear();
	turn_memory = AllocSetContextCreate(TopMemoryContext, LAUNCHER_NAME, ALLOCSET_DEFAULT_SIZES);
	for (;;)
	{
		MemoryContextSwitchTo(turn_memory);
		take_turn();
		MemoryContextReset(turn_memory);
		nap();
	}
}

/* On a standby, the postmaster starts it at promotion. */
void
scheduler_register(void)
{
	BackgroundWorker launcher = {
		.bgw_name = LAUNCHER_NAME,
		.bgw_type = LAUNCHER_NAME,
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = RESTART_SECONDS,
		.bgw_function_name = "upkeep_scheduler_main",
	};
	Dl_info library;

	/* The library may have been preloaded from anywhere. */
	strlcpy(launcher.bgw_library_name,
			dladdr((void *) scheduler_register, &library) != 0 ? library.dli_fname : "pg_upkeep",
			MAXPGPATH);
	RegisterBackgroundWorker(&launcher);
	drop_install_hook();
}
