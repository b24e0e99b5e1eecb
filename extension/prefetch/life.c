/*
 * life.c
 *	  How the prefetch worker starts, ends and gives up.
 *
 * The postmaster forgets a worker that exits with 0, and starts one that exits
 * with 1 again.  So the worker exits with 0 only when recovery has ended, or when
 * it has given up and the server's own prefetcher is to take over.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "libpq/pqsignal.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/procnumber.h"
#include "storage/procsignal.h"

#include "compat/prefetch.h"
#include "prefetch/life.h"
#include "prefetch/status.h"

#define MAX_ERRORS 3

/* SIGQUIT means another process's crash or an immediate shutdown, so it must not count as ours. */
static void
handle_quit(SIGNAL_ARGS)
{
	prefetch_shared->worker_pid = 0;
	SignalHandlerForCrashExit(COMPAT_SIGNAL_ARGUMENTS);
}

/*
 * Only the startup process can turn its own prefetcher on, and our code runs there
 * only when it logs a message, which on a streaming standby may be never.  So we ask
 * it to log its memory contexts, as pg_log_backend_memory_contexts() does.  A reload
 * could serve too, but would apply pending edits of the configuration unasked.
 */
static void
give_up(void)
{
	prefetch_shared->given_up = true;
	prefetch_status_publish(PREFETCH_FAILED);
	ereport(WARNING, errmsg("pg_upkeep is not prefetching"),
			errdetail(
				"Its worker failed %d times, so \"recovery_prefetch\" gets its usual default back.",
				MAX_ERRORS),
			errhint("The startup process logs its memory contexts as it takes over. "
					"That is no sign of a fault in it."));
	if (prefetch_shared->startup_pid != 0)
		(void) SendProcSignal(prefetch_shared->startup_pid, PROCSIG_LOG_MEMORY_CONTEXT,
							  INVALID_PROC_NUMBER);
}

static void
sign_off(int code, Datum argument)
{
	if (code == 0)
	{
		prefetch_status_publish(PREFETCH_FINISHED);
		prefetch_shared->registered = false;
	}
	else if (!ShutdownRequestPending && ++prefetch_shared->errors >= MAX_ERRORS)
		give_up();
	else
		prefetch_status_publish(PREFETCH_STARTING);
	prefetch_shared->worker_pid = 0;
}

/*
 * Only one worker may run.  A crash just as one was leaving for good can get it
 * registered twice.
 */
static bool
claim_work(void)
{
	bool claimed;

	SpinLockAcquire(&prefetch_shared->lock);
	claimed = prefetch_shared->worker_pid == 0;
	if (claimed)
		prefetch_shared->worker_pid = MyProcPid;
	prefetch_status = prefetch_shared->status;
	SpinLockRelease(&prefetch_shared->lock);
	return claimed;
}

void
prefetch_begin_life(void)
{
	Assert(AmBackgroundWorkerProcess() && prefetch_shared != NULL);
	if (prefetch_shared->given_up)
	{
		prefetch_shared->registered = false;
		proc_exit(0);
	}
	if (!claim_work())
		proc_exit(0);

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	pqsignal(SIGQUIT, handle_quit);
	before_shmem_exit(sign_off, 0);
	BackgroundWorkerUnblockSignals();
}

/*
 * A request to stop may come from a user rather than from a shutdown.  So while
 * recovery goes on, we ask to be restarted, which the postmaster does only if it is
 * not shutting down.
 */
void
prefetch_end_life(void)
{
	proc_exit(RecoveryInProgress() ? 1 : 0);
}
