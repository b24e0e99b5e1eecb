/*
 * worker.c
 *	  The life of a process that the launcher starts.
 *
 * A worker does one inspection or one job, leaves the result in its slot and
 * exits.  So an error needs no recovery, and touches no other table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "scheduler/worker.h"

/* These win over the configuration file, and over the database's and the role's settings. */
static const struct
{
	const char *name;
	const char *value;
} forced_settings[] = {
	{"search_path", ""},
	{"role", "none"},
	{"zero_damaged_pages", "off"},
	{"exit_on_error", "off"},
	{"statement_timeout", "0"},
	{"transaction_timeout", "0"},
	{"idle_in_transaction_session_timeout", "0"},
	{"default_transaction_isolation", "read committed"},
	{"synchronous_commit", "local"},
	{"log_min_error_statement", "panic"},
	{"stats_fetch_consistency", "none"},
};

/* A locked catalog in one database must not keep the inspector from the others. */
#define INSPECTOR_LOCK_TIMEOUT "2s"

static Slot *slot;
static uint64 ticket;
static Job job;

void
worker_force_setting(const char *name, const char *value)
{
	SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
}

void
worker_force_common_settings(void)
{
	for (size_t i = 0; i < lengthof(forced_settings); i++)
		worker_force_setting(forced_settings[i].name, forced_settings[i].value);
}

/*
 * A waiter's deadlock check is also what cancels autovacuum.  So a worker does
 * without it for as long as the launcher ends its deadlocks, by making it give way.
 */
void
worker_check_for_deadlocks(bool check)
{
	static int configured;

	if (configured == 0)
		configured = DeadlockTimeout;
	worker_force_setting("deadlock_timeout", check ? psprintf("%d", configured) : "1h");
}

static void
leave_slot(int code, Datum unused)
{
	state_lock(LW_EXCLUSIVE);
	if (slot->ticket == ticket)
	{
		slot->job = job;
		slot->pid = 0;
	}
	state_unlock();
}

static bool
enter_slot(void)
{
	bool ours;

	state_lock(LW_EXCLUSIVE);
	ours = slot->ticket == ticket && !slot->cancelled;
	if (ours)
	{
		slot->pid = MyProcPid;
		job = slot->job;
	}
	state_unlock();
	return ours;
}

/*
 * Index expressions and statistics run functions on the table's rows, and an error
 * of theirs may quote a value.  Only the server's own errors of a few kinds
 * are known not to.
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

/* A cancellation by the launcher is no error, and the launcher reports it. */
static void
handle_error(void)
{
	ErrorData *error;
	bool cancelled;
	int length;

	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(TopMemoryContext);
	if (OidIsValid(job.target.table))
		errcontext("pg_upkeep: job for table \"%s.%s.%s\"", NameStr(job.target.database_name),
				   NameStr(job.target.schema_name), NameStr(job.target.table_name));
	error = CopyErrorData();

	LWLockReleaseAll();
	state_lock(LW_SHARED);
	cancelled = slot->cancelled;
	state_unlock();
	if (!cancelled || error->sqlerrcode != ERRCODE_QUERY_CANCELED)
		EmitErrorReport();

	length = pg_mbcliplen(error->message, (int) strlen(error->message), MESSAGE_SIZE - 1);
	strlcpy(job.message.text, error->message, length + 1);
	job.message.error_code = error->sqlerrcode;
	job.message.may_quote_data = may_quote_data(error);
	job.outcome = OUTCOME_FAILED;
	FlushErrorState();
	AbortOutOfAnyTransaction();
}

void
upkeep_scheduler_worker_main(Datum slot_number)
{
	bool inspects = DatumGetInt32(slot_number) == INSPECTOR_SLOT;

	slot = &scheduler_state->slots[DatumGetInt32(slot_number)];
	memcpy(&ticket, MyBgworkerEntry->bgw_extra, sizeof(ticket));
	if (!enter_slot())
		return;
	before_shmem_exit(leave_slot, 0);

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	worker_force_common_settings();
	worker_check_for_deadlocks(false);
	worker_force_setting("lock_timeout", inspects ? INSPECTOR_LOCK_TIMEOUT : "0");
	BackgroundWorkerInitializeConnectionByOid(job.target.database, InvalidOid, 0);

	MemoryContextSwitchTo(TopMemoryContext);
	PG_TRY();
	{
		if (inspects)
			inspect_database(&job);
		else
			job_run(slot, &job);
	}
	PG_CATCH();
	{
		handle_error();
	}
	PG_END_TRY();
}
