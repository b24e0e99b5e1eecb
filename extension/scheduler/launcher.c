/*
 * launcher.c
 *	  The process that decides when which table is vacuumed.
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

#include "early/admission.h"
#include "early/early.h"
#include "library.h"
#include "scheduler/budget.h"
#include "scheduler/checkpoints.h"
#include "scheduler/config_check.h"
#include "scheduler/dispatch.h"
#include "scheduler/forced.h"
#include "scheduler/hot.h"
#include "scheduler/hours.h"
#include "scheduler/launcher.h"
#include "scheduler/queue.h"
#include "scheduler/roles.h"
#include "scheduler/rounds.h"
#include "scheduler/selection.h"
#include "scheduler/settings.h"
#include "scheduler/status.h"
#include "scheduler/supervisor.h"
#include "scheduler/unmatched.h"

#define LAUNCHER_NAME "pg_upkeep scheduler"
#define RESTART_SECONDS 1

/* The launcher wakes this often while it has workers to watch, or is waiting for a process. */
#define WATCH_MILLISECONDS 100

/* And at least this often if there are pause hours, to see them end. */
#define CLOCK_MILLISECONDS 15000

static char *bad_settings; /* what is wrong with them, or NULL */
static TimestampTz next_glance;

/* Whether max_worker_processes kept a job or an inspector from starting in the latest turn. */
static bool job_lacks_process;
static bool inspector_lacks_process;

static bool
is_active(void)
{
	return scheduler_is_enabled() && bad_settings == NULL;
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

	supervisor_note_reload();
	if (!is_active() || !scheduler_takes_all())
		hot_clear();
	if (is_active())
	{
		unmatched_follow_settings();
		supervisor_stop_excluded(NULL);
		rounds_hasten();
	}
	else
	{
		supervisor_stop_all(scheduler_is_enabled() ? "a setting of the scheduler became invalid" :
													 "the scheduler was turned off");
		rounds_abandon();
		queue_clear();
	}
}

static void
follow_pause_hours(void)
{
	bool paused = hours_contain_now(scheduler_pause_hours);

	queue_set_paused(paused);
	if (paused)
		supervisor_stop_unless_freezing("it ran within the pause hours");
}

/* With "all", the launcher looks at some counters between the rounds. */
static void
glance(void)
{
	TimestampTz now = GetCurrentTimestamp();

	if (!scheduler_takes_all() || now < next_glance)
		return;
	next_glance = TimestampTzPlusMilliseconds(now, scheduler_glance_milliseconds());
	hot_glance();
	rounds_watch_for_surge();
}

static bool
lacks_process(void)
{
	return is_active() && (job_lacks_process || inspector_lacks_process);
}

/* When processes are short, jobs and inspections take turns, so that neither starves the other. */
static void
start_workers(void)
{
	bool inspector_first = inspector_lacks_process;

	if (inspector_first)
		inspector_lacks_process = !rounds_advance();
	job_lacks_process = !dispatch_start();
	if (!inspector_first)
		inspector_lacks_process = !rounds_advance();

	if (supervisor_has_stalled_job() && (lacks_process() || dispatch_lacks_worker()))
		supervisor_cancel_stalled_job();
}

static bool
has_workers(void)
{
	for (int i = 0; i < SLOTS; i++)
		if (supervisor_has_worker(i))
			return true;
	return false;
}

static long
tend_early_passes(void)
{
	return early_tend((EarlyTerms){.scheduler_takes_all = scheduler_takes_all(),
								   .has_bad_settings = bad_settings != NULL,
								   .is_paused = hours_contain_now(scheduler_pause_hours)});
}

static bool
leaves_to_early_passes(Oid table, Oid owner)
{
	return selection_takes(&(Target){.database = MyDatabaseId, .table = table, .owner = owner});
}

/* The postmaster sets the latch when a worker starts or exits. */
static void
nap(long for_early_passes)
{
	long milliseconds = -1;

	if (is_active() && !rounds_under_way())
		milliseconds = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), rounds_next_start());
	if ((has_workers() || rounds_under_way() || lacks_process()) &&
		(milliseconds < 0 || milliseconds > WATCH_MILLISECONDS))
		milliseconds = WATCH_MILLISECONDS;
	if (is_active() && scheduler_takes_all())
		milliseconds =
			Min(milliseconds, TimestampDifferenceMilliseconds(GetCurrentTimestamp(), next_glance));
	if (scheduler_pause_hours[0] != '\0')
		milliseconds = Min(milliseconds, CLOCK_MILLISECONDS);
	if (for_early_passes >= 0 && (milliseconds < 0 || milliseconds > for_early_passes))
		milliseconds = for_early_passes;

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
	if (is_active())
		follow_pause_hours();
	dispatch_collect(is_active());
	if (is_active())
	{
		glance();
		if (checkpoints_follow())
			rounds_bring_forward();
		queue_publish(false);
		start_workers();
		budget_divide();
	}
	if (has_workers())
		supervisor_watch();
	queue_publish(!has_workers());
	status_publish(obstacle());
}

/* An error may have left the lock held. */
static void
withdraw_from_views(int code, Datum unused)
{
	LWLockReleaseAll();
	state_lock(LW_EXCLUSIVE);
	status_withdraw();
	queue_withdraw();
	state_unlock();
}

void
upkeep_scheduler_main(Datum unused)
{
	MemoryContext turn_memory;

	state_become(PROCESS_LAUNCHER);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	forced_at_start();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	roles_follow_grants();

	supervisor_take_over();
	before_shmem_exit(withdraw_from_views, 0);
	queue_clear();
	hot_clear();
	turn_memory = AllocSetContextCreate(TopMemoryContext, LAUNCHER_NAME, ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(turn_memory);
	follow_settings();
	for (;;)
	{
		MemoryContextSwitchTo(turn_memory);
		take_turn();
		MemoryContextReset(turn_memory);
		nap(tend_early_passes());
	}
}

/* On a standby, the postmaster starts the launcher at promotion. */
void
launcher_register(void)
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
	early_set_filter(leaves_to_early_passes);
}
