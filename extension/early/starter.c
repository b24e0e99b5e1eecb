/*
 * starter.c
 *	  Starts, stops and collects the one worker that there is at a time.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "utils/memutils.h"

#include "early/backlog.h"
#include "early/choice.h"
#include "early/database.h"
#include "early/shared.h"
#include "early/starter.h"
#include "library.h"

#define WORKER_NAME "pg_upkeep early pass"

static BackgroundWorkerHandle *handle;
static XLogRecPtr batch_redo;
static bool lacks_process;

/* The postmaster sets our latch when the worker has exited. */
static bool
register_worker(uint64 ticket)
{
	BackgroundWorker worker = {
		.bgw_name = WORKER_NAME,
		.bgw_type = WORKER_NAME,
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_function_name = "upkeep_early_worker_main",
		.bgw_notify_pid = MyProcPid,
	};
	MemoryContext memory = MemoryContextSwitchTo(TopMemoryContext);
	bool registered;

	strlcpy(worker.bgw_library_name, library_path(), MAXPGPATH);
	memcpy(worker.bgw_extra, &ticket, sizeof(ticket));
	registered = RegisterDynamicBackgroundWorker(&worker, &handle);
	MemoryContextSwitchTo(memory);
	return registered;
}

bool
starter_start(const Forecast *now)
{
	Oid database = handle == NULL ? choice_next(now) : InvalidOid;
	uint64 ticket;
	Batch *batch;
	Oid owner;

	lacks_process &= now->redo == batch_redo;
	if (!OidIsValid(database))
		return !lacks_process;

	ticket = shared_renew_ticket();
	batch = shared_idle_batch();
	owner = batch != NULL ? database_admits(database) : InvalidOid;
	if (OidIsValid(owner))
	{
		batch->database = database;
		batch->database_owner = owner;
		batch_redo = now->redo;
		backlog_fill(now, batch);
		lacks_process = !register_worker(ticket);
	}
	if (handle == NULL)
		choice_served(now, database, 0);
	return !lacks_process;
}

static void
drop_handle(void)
{
	pfree(handle);
	handle = NULL;
}

void
starter_collect(const Forecast *now)
{
	const Batch *batch;
	pid_t pid;

	if (handle == NULL)
		return;

	/* After a checkpoint has begun, the rest of the batch is no longer cheap. */
	if (now->redo != batch_redo)
		(void) shared_renew_ticket();
	if (GetBackgroundWorkerPid(handle, &pid) != BGWH_STOPPED)
		return;

	drop_handle();
	batch = shared_idle_batch();
	if (batch != NULL && now->redo == batch_redo)
		choice_served(now, batch->database, backlog_settle(batch));
}

void
starter_stop(void)
{
	(void) shared_renew_ticket();
	if (handle != NULL)
		drop_handle();
	lacks_process = false;
}
