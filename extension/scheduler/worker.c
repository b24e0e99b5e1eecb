/*
 * worker.c
 *	  The life of a process that the launcher starts.
 *
 * A worker does one inspection or one job, or with "all" a run of jobs in one
 * database.  It exits at its first error, so that needs no recovery, and touches
 * no other table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"

#include "evidence/work.h"
#include "scheduler/budget.h"
#include "scheduler/forced.h"
#include "scheduler/inspect.h"
#include "scheduler/job.h"
#include "scheduler/settings.h"
#include "scheduler/slots.h"
#include "scheduler/worker.h"

/* This is static because the exit callback stores it, however the worker ends. */
static Job job;

static void
leave_slot(int code, Datum unused)
{
	slots_leave(&job);
}

/*
 * Index expressions and statistics run functions on the table's rows, and an error
 * from such a function may quote a value.  Only a few kinds of the server's own
 * errors are known to quote none.
 */
static bool
may_quote_data(const ErrorData *error)
{
	int code = error->sqlerrcode;

	/* A procedural language can raise any code, but has a message domain of its own. */
	if (strcmp(error->domain, PG_TEXTDOMAIN("postgres")) != 0)
		return true;
	return ERRCODE_TO_CATEGORY(code) != ERRCODE_INSUFFICIENT_RESOURCES &&
		   code != ERRCODE_DATA_CORRUPTED && code != ERRCODE_INDEX_CORRUPTED &&
		   code != ERRCODE_IO_ERROR && code != ERRCODE_QUERY_CANCELED &&
		   code != ERRCODE_T_R_DEADLOCK_DETECTED && code != ERRCODE_DIVISION_BY_ZERO;
}

/* Stores the error in the job.  A cancellation by the launcher is left for that to log. */
static void
handle_error(void)
{
	ErrorData *error;
	int length;

	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(TopMemoryContext);
	if (OidIsValid(job.target.table))
		errcontext("pg_upkeep: job for table \"%s.%s.%s\"", NameStr(job.target.database_name),
				   NameStr(job.target.schema_name), NameStr(job.target.table_name));
	error = CopyErrorData();

	LWLockReleaseAll();
	if (!slots_own_is_cancelled() || error->sqlerrcode != ERRCODE_QUERY_CANCELED)
		EmitErrorReport();

	length = pg_mbcliplen(error->message, (int) strlen(error->message), MESSAGE_SIZE - 1);
	strlcpy(job.message.text, error->message, length + 1);
	job.message.error_code = error->sqlerrcode;
	job.message.may_quote_data = may_quote_data(error);
	job.outcome = OUTCOME_FAILED;
	FlushErrorState();
	AbortOutOfAnyTransaction();
}

static void
run_jobs(void)
{
	work_set_source(WORK_OF_JOB);
	budget_join(slots_own_number());
	do
	{
		job_run(&job);
		(void) pgstat_report_stat(false);
	} while (scheduler_takes_all() && slots_await_next(&job));
}

void
upkeep_scheduler_worker_main(Datum slot_number)
{
	bool inspects = DatumGetInt32(slot_number) == INSPECTOR_SLOT;
	uint64 ticket;

	state_become(inspects ? PROCESS_INSPECTOR : PROCESS_JOB);
	memcpy(&ticket, MyBgworkerEntry->bgw_extra, sizeof(ticket));
	if (!slots_enter(DatumGetInt32(slot_number), ticket, &job))
		return;
	before_shmem_exit(leave_slot, 0);

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	forced_at_start();
	BackgroundWorkerInitializeConnectionByOid(
		job.target.database, InvalidOid, scheduler_takes_all() ? BGWORKER_BYPASS_ALLOWCONN : 0);

	MemoryContextSwitchTo(TopMemoryContext);
	PG_TRY();
	{
		if (inspects)
			inspect_database(&job);
		else
			run_jobs();
	}
	PG_CATCH();
	{
		handle_error();
	}
	PG_END_TRY();
}
