/*
 * prefetch.c
 *	  Start-up of the prefetcher: whether it runs, and how it is launched.
 *
 * A background worker decodes WAL ahead of replay and has the kernel read the
 * pages that replay will need into the page cache.  It opens files for reading
 * only and never pins a buffer, so a wrong guess costs a read and nothing more.
 *
 *	worker.c		its life, and how far ahead it goes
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
#include "storage/shmem.h"
#include "utils/guc.h"

#include "prefetch/compat.h"
#include "prefetch/prefetch.h"
#include "prefetch/status.h"

/* Base backups and pg_rewind leave this directory's contents out. */
#define CRASH_MARK PG_STAT_TMP_DIR "/pg_upkeep_prefetch_crashed"

static const BackgroundWorker worker = {
	.bgw_name = "pg_upkeep prefetch",
	.bgw_type = "pg_upkeep prefetch",
	.bgw_flags = BGWORKER_SHMEM_ACCESS,
	.bgw_start_time = BgWorkerStart_PostmasterStart,
	.bgw_restart_time = BGW_NEVER_RESTART,
	.bgw_library_name = "pg_upkeep",
	.bgw_function_name = "prefetch_worker_main",
};

bool prefetch_enabled = false;

static shmem_request_hook_type next_shmem_request_hook;
static shmem_startup_hook_type next_shmem_startup_hook;
static emit_log_hook_type next_emit_log_hook;

/* The postmaster keeps these while it resets shared memory, and its children inherit them. */
static bool no_slot_for_worker;
static bool worker_crashed;
static bool server_restarted;
static bool launch_when_redo_starts;

void
prefetch_define_settings(void)
{
	/* The server ends a session that defines a start-up setting by LOAD. */
	GucContext context = process_shared_preload_libraries_in_progress ? PGC_POSTMASTER : PGC_SIGHUP;

	DefineCustomBoolVariable("pg_upkeep.prefetch", "Reads WAL and data pages far ahead of replay.",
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
		return "\"max_worker_processes\" leaves no room for its worker.";
	if (worker_crashed)
		return "Its worker crashed, so it stays off until the server has been stopped and started.";
	return NULL;
}

/*
 * The postmaster's last look at shared memory, after a crash and at its exit.
 * A worker that crashed might do so again at the same record, for ever.  The
 * file tells a postmaster that a supervisor starts in place of this one.
 */
static void
note_worker_crash(int code, Datum argument)
{
	server_restarted = true;
	if (prefetch_shared->worker_pid != 0)
	{
		int mark = BasicOpenFile(CRASH_MARK, O_WRONLY | O_CREAT);

		if (mark >= 0)
			close(mark);
		worker_crashed = true;
	}
	else if (code == 0)
		unlink(CRASH_MARK);
}

/*
 * After a backend's crash the postmaster starts no worker until recovery has
 * ended or admits queries, unless one is registered once redo has begun.  The
 * startup process offers no hook for that but its message that redo starts.
 * (A resource manager's start-up function would do, but it needs an ID of its
 * own, and would claim the records of any extension that has the same.)
 *
 * By then the startup process has told the postmaster that redo has begun, and
 * holds no lock.  If the launch fails all the same, replay is only slower.
 */
static void
launch_from_startup_process(ErrorData *message)
{
	if (next_emit_log_hook != NULL)
		next_emit_log_hook(message);

	if (launch_when_redo_starts && AmStartupProcess() && message->elevel == LOG &&
		CritSectionCount == 0 && !XLogRecPtrIsInvalid(GetXLogReplayRecPtr(NULL)))
	{
		BackgroundWorker copy = worker;

		launch_when_redo_starts = false;
		RegisterDynamicBackgroundWorker(&copy, NULL);
	}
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
	bool will_run;

	if (next_shmem_startup_hook != NULL)
		next_shmem_startup_hook();

	obstacle = find_obstacle();
	if (obstacle != NULL)
		ereport(LOG, errmsg("pg_upkeep is not prefetching"), errdetail("%s", obstacle));
	prefetch_status_create(obstacle == NULL ? PREFETCH_STARTING :
						   worker_crashed	? PREFETCH_FAILED :
											  PREFETCH_UNAVAILABLE);
	on_shmem_exit(note_worker_crash, 0);

	launch_when_redo_starts = server_restarted && obstacle == NULL;
	will_run = obstacle == NULL && (!server_restarted || log_min_messages < FATAL);

	/*
	 * The server's prefetcher reads pages that an image has already replaced,
	 * and would break up our merged reads.  Any setting of the user's outranks this.
	 */
	SetConfigOption("recovery_prefetch", will_run ? "off" : "try", PGC_POSTMASTER,
					PGC_S_DYNAMIC_DEFAULT);
}

/* The server only logs a refusal, but it puts an accepted worker first in its list. */
static bool
register_worker(void)
{
	BackgroundWorker copy = worker;
	const void *first = BackgroundWorkerList.head.next;

	RegisterBackgroundWorker(&copy);
	return BackgroundWorkerList.head.next != first;
}

void
prefetch_register(void)
{
	prefetch_preloaded = true;

	/* Single-user mode has no workers. */
	if (!prefetch_enabled || !IsPostmasterEnvironment)
		return;

	next_shmem_request_hook = shmem_request_hook;
	shmem_request_hook = request_shared_memory;
	next_shmem_startup_hook = shmem_startup_hook;
	shmem_startup_hook = prepare_for_recovery;
	next_emit_log_hook = emit_log_hook;
	emit_log_hook = launch_from_startup_process;

	worker_crashed = access(CRASH_MARK, F_OK) == 0;
	if (find_obstacle() == NULL)
		no_slot_for_worker = !register_worker();
}
