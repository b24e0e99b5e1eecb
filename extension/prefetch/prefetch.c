/*
 * prefetch.c
 *	  Start-up of the prefetcher: whether it runs, and how it is launched.
 *
 * A background worker decodes WAL ahead of replay and has the kernel read the
 * pages that replay will need into the page cache.  It opens files for reading
 * only and never pins a buffer, so a wrong guess costs a read and nothing more.
 *
 * The server's own prefetcher is off by default only while ours runs, or is about
 * to.  Whatever keeps ours from running is logged, and turns the server's on.
 *
 *	life.c			how the worker starts, ends and gives up
 *	worker.c		its loop, and how far ahead it goes
 *	wal_source.c	finds and reads WAL
 *	collect.c		picks the blocks out of the records
 *	recent.c		remembers blocks that need no second look
 *	plan.c			sorts and merges blocks into reads
 *	issue.c			issues reads, at the device's pace
 *	files.c			open data files, and what the kernel has cached of them
 *	memory.c		how much of the page cache we may fill
 *	status.c		the view and the log line
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "access/xlogrecovery.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker_internals.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"
#include "storage/shmem.h"
#include "utils/guc.h"

#include "compat/prefetch.h"
#include "engine_facts.h"
#include "library.h"
#include "prefetch/prefetch.h"
#include "prefetch/status.h"

/* Base backups and pg_rewind leave this directory's contents out. */
#define CRASH_MARK PG_STAT_TMP_DIR "/pg_upkeep_prefetch_crashed"

#define NO_SLOT "\"max_worker_processes\" leaves no room for its worker."

#define RESTART_SECONDS 1

static BackgroundWorker worker = {
	.bgw_name = "pg_upkeep prefetch",
	.bgw_type = "pg_upkeep prefetch",
	.bgw_flags = BGWORKER_SHMEM_ACCESS,
	.bgw_start_time = BgWorkerStart_PostmasterStart,
	.bgw_restart_time = RESTART_SECONDS,
	.bgw_function_name = "prefetch_worker_main",
};

static shmem_request_hook_type next_shmem_request_hook;
static shmem_startup_hook_type next_shmem_startup_hook;
static emit_log_hook_type next_emit_log_hook;

/* The postmaster keeps these while it resets shared memory, and its children inherit them. */
static bool no_slot_for_worker;
static bool worker_registered;
static bool worker_crashed;
static bool server_restarted;
static bool launch_when_redo_starts;
static bool replaces_servers_prefetcher;

void
prefetch_define_settings(void)
{
	/*
	 * Defining a PGC_POSTMASTER setting after start-up is a fatal error, so LOAD must
	 * not do that.
	 */
	GucContext context = process_shared_preload_libraries_in_progress ? PGC_POSTMASTER : PGC_SIGHUP;

	DefineCustomBoolVariable(UPKEEP_PREFETCH_SETTING,
							 "Reads WAL and data pages far ahead of replay.",
							 "Needs pg_upkeep in \"shared_preload_libraries\".", &prefetch_enabled,
							 false, context, 0, NULL, NULL, NULL);
}

static const char *
find_obstacle(void)
{
	if (!CAN_ADVISE_KERNEL)
		return "This system does not take advice to read ahead.";
	if (io_direct_flags & IO_DIRECT_DATA)
		return "Direct I/O bypasses the page cache, which the prefetcher fills.";
	if (no_slot_for_worker)
		return NO_SLOT;
	if (worker_crashed)
		return "Its worker crashed, so it stays off until the server has been stopped and started.";
	return NULL;
}

static void
log_obstacle(const char *obstacle)
{
	ereport(LOG, errmsg("pg_upkeep is not prefetching"), errdetail("%s", obstacle));
}

/*
 * The server's prefetcher reads pages that an image has already replaced, and
 * would break up our merged reads.  Any setting of the user's outranks this.
 */
static void
replace_servers_prefetcher(bool replace)
{
	replaces_servers_prefetcher = replace;
	SetConfigOption("recovery_prefetch", replace ? "off" : "try", PGC_POSTMASTER,
					PGC_S_DYNAMIC_DEFAULT);
}

/*
 * The postmaster calls this before it gives up shared memory, after a crash and at its
 * exit.  If our worker crashed, it might do so at the same record for ever, so it is
 * not started again.  The file passes that on to a new postmaster, in case a
 * supervisor starts one.
 */
static void
note_worker_crash(int code, Datum argument)
{
	Assert(!IsUnderPostmaster);
	server_restarted = true;
	worker_registered = prefetch_shared->registered;
	if (prefetch_shared->worker_pid != 0)
	{
		int mark = BasicOpenFile(CRASH_MARK, O_WRONLY | O_CREAT);

		if (mark >= 0)
			close(mark);
		worker_crashed = true;
	}
	else if (code == 0)
		unlink(CRASH_MARK);
	prefetch_shared = NULL;
}

/*
 * After a backend's crash, the postmaster starts no worker until recovery has ended or
 * admits queries.  But once redo has begun, it does so on hearing that its list of
 * workers has changed.  So the startup process tells it that.
 */
static void
launch_from_startup_process(void)
{
	Assert(AmStartupProcess());
	launch_when_redo_starts = false;
	if (prefetch_shared->registered)
	{
		SendPostmasterSignal(PMSIGNAL_BACKGROUND_WORKER_CHANGE);
		return;
	}

	/* The worker may clear this before the call returns. */
	prefetch_shared->registered = true;
	if (RegisterDynamicBackgroundWorker(&worker, NULL))
		return;
	prefetch_shared->registered = false;
	prefetch_shared->given_up = true;
	prefetch_status_publish(PREFETCH_UNAVAILABLE);
	log_obstacle(NO_SLOT);
}

/*
 * The log hook is the only place where our code runs in the startup process and in the
 * postmaster.  (A resource manager's start-up function could do the launch.  But it
 * needs an ID of its own, and would claim the records of any extension with the same
 * ID.)
 *
 * When the startup process logs that redo starts, it has already told the postmaster
 * so, and it holds no lock.  Both processes must restore recovery_prefetch if we give
 * up: the startup process's value takes effect, and the postmaster's is what new
 * sessions show.
 */
static void
act_on_message(ErrorData *message)
{
	if (next_emit_log_hook != NULL)
		next_emit_log_hook(message);

	if (prefetch_shared == NULL || (IsUnderPostmaster && !AmStartupProcess()) ||
		(message->elevel != LOG && message->elevel != LOG_SERVER_ONLY) || CritSectionCount > 0)
		return;

	if (AmStartupProcess())
	{
		prefetch_shared->startup_pid = MyProcPid;
		if (launch_when_redo_starts && !XLogRecPtrIsInvalid(GetXLogReplayRecPtr(NULL)))
			launch_from_startup_process();
	}
	if (replaces_servers_prefetcher && prefetch_shared->given_up)
		replace_servers_prefetcher(false);
}

static void
request_shared_memory(void)
{
	if (next_shmem_request_hook != NULL)
		next_shmem_request_hook();
	RequestAddinShmemSpace(sizeof(PrefetchShared));
}

/* Runs in the postmaster, at its start and after each crash, before recovery begins. */
static void
prepare_for_recovery(void)
{
	const char *obstacle;

	if (next_shmem_startup_hook != NULL)
		next_shmem_startup_hook();

	obstacle = find_obstacle();
	if (obstacle != NULL)
		log_obstacle(obstacle);
	prefetch_status_create(obstacle == NULL ? PREFETCH_STARTING :
						   worker_crashed	? PREFETCH_FAILED :
											  PREFETCH_UNAVAILABLE);
	prefetch_shared->registered = worker_registered;
	prefetch_shared->given_up = obstacle != NULL;
	on_shmem_exit(note_worker_crash, 0);

	launch_when_redo_starts = server_restarted && obstacle == NULL;

	/* After a crash the launch depends on a log message, which log_min_messages can suppress. */
	replace_servers_prefetcher(obstacle == NULL &&
							   (!server_restarted || compat_startup_log_level() < FATAL));
}

/* RegisterBackgroundWorker() returns nothing, but it puts an accepted worker first in its list. */
static bool
register_worker(void)
{
	const void *first = BackgroundWorkerList.head.next;

	RegisterBackgroundWorker(&worker);
	return BackgroundWorkerList.head.next != first;
}

void
prefetch_register(void)
{
	Assert(process_shared_preload_libraries_in_progress);
	prefetch_preloaded = true;

	/* Single-user mode has no workers. */
	if (!prefetch_enabled || !IsPostmasterEnvironment)
		return;

	next_shmem_request_hook = shmem_request_hook;
	shmem_request_hook = request_shared_memory;
	next_shmem_startup_hook = shmem_startup_hook;
	shmem_startup_hook = prepare_for_recovery;
	next_emit_log_hook = emit_log_hook;
	emit_log_hook = act_on_message;

	worker_crashed = access(CRASH_MARK, F_OK) == 0;
	strlcpy(worker.bgw_library_name, library_path(), sizeof(worker.bgw_library_name));
	if (find_obstacle() == NULL)
	{
		worker_registered = register_worker();
		no_slot_for_worker = !worker_registered;
	}
}
