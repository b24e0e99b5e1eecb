/*
 * forced.c
 *	  The settings that the scheduler's processes force on themselves.
 *
 * A forced value wins over the configuration file, and over the settings of the
 * database and of the role.  It lasts until the process forces another, or exits.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "postmaster/autovacuum.h"
#include "storage/proc.h"
#include "utils/guc.h"

#include "scheduler/forced.h"
#include "scheduler/policy.h"
#include "scheduler/settings.h"
#include "scheduler/state.h"

#define TINY_TABLE_PAGES 32

#define NO_LOCK_TIMEOUT "0"

/* A locked catalog in one database must not keep the inspector from the others. */
#define INSPECTOR_LOCK_TIMEOUT "2s"

/* A table that stays locked must not keep a job's worker from the others. */
#define BRIEF_LOCK_TIMEOUT "500ms"

/* A database's owner must not be able to subvert, slow down or end our processes with these. */
static const struct
{
	const char *name;
	const char *value;
} common_settings[] = {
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

static void
force(const char *name, const char *value)
{
	/* Within a transaction, an abort would take the value back. */
	Assert(!state_runs_in(PROCESS_OTHER) && !IsTransactionState());
	SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
}

static void
force_number(const char *name, double value)
{
	force(name, psprintf("%.10g", value));
}

static void
keep_servers_value(const char *name)
{
	force(name, pstrdup(GetConfigOption(name, false, false)));
}

void
forced_at_start(void)
{
	Assert(!OidIsValid(MyDatabaseId));
	for (size_t i = 0; i < lengthof(common_settings); i++)
		force(common_settings[i].name, common_settings[i].value);
	if (!state_runs_in(PROCESS_LAUNCHER))
		forced_deadlock_checks(false);
	force("lock_timeout",
		  state_runs_in(PROCESS_INSPECTOR) ? INSPECTOR_LOCK_TIMEOUT : NO_LOCK_TIMEOUT);
	if (!state_runs_in(PROCESS_JOB) || !scheduler_takes_all())
		return;

	/* A flush would take longer than a small table's analysis, which a crash may as well undo. */
	force("synchronous_commit", "off");

	/* The jobs share one rate, so a low one in any database would hold them all up. */
	keep_servers_value("pg_upkeep.max_wal_rate");
	keep_servers_value("pg_upkeep.max_replica_lag");
}

void
forced_max_slowdown(int percent)
{
	Assert(state_runs_in(PROCESS_JOB));
	force_number(MAX_SLOWDOWN_SETTING, percent);
}

/*
 * Most of the WAL for a tiny table is the images of its maps, which are nearly all zeroes.
 * Every build of the server can read pglz, and on so few pages its slowness does not matter.
 */
void
forced_compression(BlockNumber table_pages)
{
	static bool is_ours_to_set;

	Assert(state_runs_in(PROCESS_JOB));
	is_ours_to_set |= scheduler_takes_all() && !settings_is_chosen("wal_compression");
	if (is_ours_to_set)
		force("wal_compression", table_pages <= TINY_TABLE_PAGES ? "pglz" : "off");
}

/* A job gets autovacuum's memory, and only as many parallel workers as the scheduler can spare. */
void
forced_for_vacuum(void)
{
	int affordable = policy_parallel_workers(max_worker_processes, scheduler_max_workers);

	Assert(state_runs_in(PROCESS_JOB));
	force_number("max_parallel_maintenance_workers",
				 Min(max_parallel_maintenance_workers, affordable));
	if (autovacuum_work_mem != -1)
		force_number("maintenance_work_mem", autovacuum_work_mem);
}

/* The server's VACUUM and ANALYZE take their budget from the settings alone. */
void
forced_for_stock(CostBudget cost)
{
	Assert(state_runs_in(PROCESS_JOB));
	force_number("vacuum_cost_delay", cost.delay);
	force_number("vacuum_cost_limit", cost.limit);
}

void
forced_brief_lock_waits(bool brief)
{
	Assert(state_runs_in(PROCESS_JOB));
	force("lock_timeout", brief ? BRIEF_LOCK_TIMEOUT : NO_LOCK_TIMEOUT);
}

/*
 * A process that checks for deadlocks also cancels an autovacuum in its way, which
 * a worker should not do.  An ordinary worker needs no check, because the launcher
 * makes it give way to every waiter.  A job that is freezing does need it.
 */
void
forced_deadlock_checks(bool check)
{
	static int configured;

	Assert(!state_runs_in(PROCESS_LAUNCHER));
	if (configured == 0)
		configured = DeadlockTimeout;
	force("deadlock_timeout", check ? psprintf("%d", configured) : "1h");
}
