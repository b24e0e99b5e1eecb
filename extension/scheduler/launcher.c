/*
 * launcher.c
 *	  The process that decides when which table is vacuumed.
 *
 * The files of this directory:
 *
 *	launcher.c		the main loop, and starting jobs
 *	rounds.c		rounds of inspections
 *	databases.c		which databases need an inspection
 *	slots.c			starting, cancelling and collecting workers
 *	blocking.c		whether a worker is in somebody's way, or stuck
 *	roles.c			whether a waiting session has a say over the table
 *	claim.c			commands that need a database to themselves
 *	budget.c		each job's share of the cost budget
 *	worker.c		a worker's start, settings and errors
 *	inspect.c		an inspector: finds a database's large tables
 *	reports.c		carries its findings to the launcher
 *	job.c			a job: vacuums and analyzes one table
 *	facts.c			one table's counters, ages and thresholds
 *	selection.c		whether the lists of patterns leave a table to us
 *	unmatched.c		warns of patterns that match nothing
 *	policy.c		decisions, without side effects
 *	queue.c			the tables that are due, their back-off, and the history
 *	state.c			shared memory
 *	status.c		whether the scheduler is at work, and if not, why
 *	views.c			what SQL sees of it
 *	settings.c		the settings; patterns.c and hours.c parse two kinds of them
 *	config_check.c	whether the settings are what was written
 *
 * The launcher is connected to no database, and never waits for a table.  It
 * runs also while the scheduler is off, so that a reload can turn that on.
 */
#include "postgres.h"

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

#include "library.h"
#include "scheduler/budget.h"
#include "scheduler/claim.h"
#include "scheduler/config_check.h"
#include "scheduler/databases.h"
#include "scheduler/queue.h"
#include "scheduler/roles.h"
#include "scheduler/rounds.h"
#include "scheduler/scheduler.h"
#include "scheduler/settings.h"
#include "scheduler/slots.h"
#include "scheduler/status.h"
#include "scheduler/unmatched.h"
#include "scheduler/worker.h"

#define LAUNCHER_NAME "pg_upkeep scheduler"
#define RESTART_SECONDS 1

/* How often it looks for waiters while it has workers, or for a process that it lacks. */
#define WATCH_MILLISECONDS 100

PGDLLEXPORT void upkeep_scheduler_main(Datum unused);

static char *bad_settings; /* what is wrong with them, or NULL */

/* Whether max_worker_processes kept a job or an inspector from starting in the latest turn. */
static bool job_lacks_process;
static bool inspector_lacks_process;

static bool
is_active(void)
{
	return scheduler_enabled && bad_settings == NULL;
}

static void
follow_settings(void)
{
	const char *problem = config_check();

	if (problem != NULL ? bad_settings == NULL || strcmp(problem, bad_settings) != 0 :
						  bad_settings != NULL)
		status_log_bad_settings(problem);
	if (bad_settings != NULL)
		pfree(bad_settings);
	bad_settings = problem != NULL ? MemoryContextStrdup(TopMemoryContext, problem) : NULL;

	if (is_active())
	{
		unmatched_follow_settings();
		slots_stop_excluded(NULL);
		rounds_hasten();
	}
	else
	{
		slots_stop_all(scheduler_enabled ? "a setting of the scheduler became invalid" :
										   "the scheduler was turned off");
		rounds_abandon();
		queue_clear();
	}
}

static void
collect_jobs(void)
{
	Job job;

	for (int i = INSPECTOR_SLOT + 1; i < SLOTS; i++)
	{
		if (!slots_collect(i, &job))
			continue;
		queue_finish(&job);
		databases_recheck(job.target.database);
	}
}

/*
 * Which tables may be started now, and a slot for one.
 *
 * When every worker has been at its table for long, a table of at most half the
 * size of the smallest of those gets a worker in addition.  So a small, busy
 * table never waits for hours, and the halving keeps the additions few.  A table
 * that needs freezing gets one too, unless another is being frozen.
 */
static Room
room_for_job(int *free_slot)
{
	TimestampTz now = GetCurrentTimestamp();
	Room room = {.due_by = rounds_ranked_until()};
	BlockNumber smallest = MaxBlockNumber;
	bool all_take_long = true;
	bool any_freezes = false;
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
		any_freezes |= policy_is_wraparound(job->need.reason);
	}
	state_unlock();

	if (running < scheduler_max_workers)
		room.max_pages = MaxBlockNumber;
	else if (all_take_long && running < SLOTS - 1)
	{
		room.max_pages = smallest / 2;
		room.for_wraparound = !any_freezes;
	}
	return room;
}

/* Returns false if a job has to wait for a process. */
static bool
start_jobs(void)
{
	for (;;)
	{
		int slot_number = 0;
		Room room = room_for_job(&slot_number);
		Job job;

		CHECK_FOR_INTERRUPTS();
		if (!queue_choose(&room, &job))
			return true;

		if (claim_exists(job.target.database))
		{
			/* Go on in the next turn, so that the running jobs are watched in between. */
			queue_postpone(job.target.database);
			SetLatch(MyLatch);
			return true;
		}
		if (!slots_start(slot_number, &job))
			return false;
		queue_begin(&room, &job);
	}
}

static bool
lacks_process(void)
{
	return is_active() && (job_lacks_process || inspector_lacks_process);
}

/* Whether a table is ready while all of scheduler_max_workers are taken. */
static bool
lacks_worker(void)
{
	Room any_table = {.max_pages = MaxBlockNumber, .due_by = DT_NOEND};
	int slot_number;
	Job job;

	return room_for_job(&slot_number).max_pages != MaxBlockNumber && queue_choose(&any_table, &job);
}

/* When processes are short, jobs and inspections take turns, so that neither starves the other. */
static void
start_workers(void)
{
	bool inspector_first = inspector_lacks_process;

	if (inspector_first)
		inspector_lacks_process = !rounds_advance();
	job_lacks_process = !start_jobs();
	if (!inspector_first)
		inspector_lacks_process = !rounds_advance();

	if (slots_have_stalled() && (lacks_process() || lacks_worker()))
		slots_free_stalled();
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

	if (is_active() && !rounds_under_way())
		milliseconds = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), rounds_next_start());
	if ((has_workers() || rounds_under_way() || lacks_process()) &&
		(milliseconds < 0 || milliseconds > WATCH_MILLISECONDS))
		milliseconds = WATCH_MILLISECONDS;

	(void) WaitLatch(MyLatch,
					 WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (milliseconds >= 0 ? WL_TIMEOUT : 0),
					 milliseconds, WaitEventExtensionNew("UpkeepScheduler"));
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

static const char *
obstacle(void)
{
	if (lacks_process() && !has_workers())
		return "no background worker slot is free; \"max_worker_processes\" is too low";
	return bad_settings;
}

static void
take_turn(void)
{
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
		follow_settings();
	}

	rounds_collect();
	collect_jobs();
	if (is_active())
	{
		queue_publish(false);
		start_workers();
		budget_divide();
	}
	if (has_workers())
		slots_watch();
	queue_publish(!has_workers());
	status_publish(obstacle());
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
	roles_follow_grants();

	slots_take_over();
	queue_clear();
	turn_memory = AllocSetContextCreate(TopMemoryContext, LAUNCHER_NAME, ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(turn_memory);
	follow_settings();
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

	strlcpy(launcher.bgw_library_name, library_path(), MAXPGPATH);
	RegisterBackgroundWorker(&launcher);
	claim_install_hook();
	roles_install_hook();
}
