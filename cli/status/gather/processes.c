/*
 * processes.c
 *	  Reads the server's processes, their locks and their waits.
 *
 * One look at a wait event says little, since every process waits for a moment now
 * and then.  So we take several, and count.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "base/units.h"
#include "client/query.h"
#include "client/rows.h"
#include "status/gather/processes.h"

#define LOOKS 12
#define LEAST_SECONDS_BETWEEN_LOOKS 0.003

static const char waits_query[] =
	"SELECT coalesce(leader_pid, pid), string_agg(CASE WHEN wait_event_type = 'Lock'"
	" THEN 'Lock' ELSE wait_event END, ' ') FROM pg_stat_activity WHERE backend_type = 'startup'"
	" OR coalesce(leader_pid, pid) IN (SELECT pid FROM pg_stat_progress_vacuum) GROUP BY 1";

/* pg_blocking_pids is costly, so only vacuums are asked about.  It does not know replay. */
static const char processes_query[] =
	"SELECT pid, CASE WHEN backend_type = 'parallel worker' THEN leader_pid ELSE pid END, datname,"
	" usename, backend_type, state, coalesce(backend_type = 'autovacuum worker',"
	" usesysid IS NULL AND datid IS NOT NULL), extract(epoch FROM clock_timestamp() - xact_start),"
	" CASE WHEN backend_xmin IS NOT NULL THEN age(backend_xmin) END,"
	" age(backend_xid) >= coalesce(age(backend_xmin), 0),"
	" CASE WHEN coalesce(leader_pid, pid) IN (SELECT pid FROM pg_stat_progress_vacuum)"
	" THEN (pg_blocking_pids(pid))[1] END"
	" FROM pg_stat_activity WHERE pid <> pg_backend_pid() ORDER BY xact_start, 9 DESC, 1";

static const char locks_query[] =
	"SELECT database, relation, coalesce(pid, 0), granted, stops_vacuum FROM pg_locks, LATERAL"
	" (SELECT mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock', 'SIReadLock'))"
	" AS v (stops_vacuum) WHERE locktype = 'relation' AND mode <> 'SIReadLock'"
	" AND (stops_vacuum OR relation IN (SELECT relid FROM pg_stat_progress_vacuum"
	" UNION SELECT relation FROM pg_locks WHERE pg_is_in_recovery() AND NOT granted))";

static const struct
{
	const char *event;
	WaitKind kind;
} wait_events[] = {
	{"BufferPin", WAITS_FOR_PIN},
	{"BufferCleanup", WAITS_FOR_PIN}, /* its name from PostgreSQL 19 on */
	{"Lock", WAITS_FOR_LOCK},
	{"VacuumDelay", WAITS_FOR_COST_DELAY},
	{"UpkeepWalRate", WAITS_FOR_WAL_RATE},
	{"UpkeepReplicaLag", WAITS_FOR_REPLICA},
	{"UpkeepPace", WAITS_FOR_PACE},
	{"RecoveryConflictSnapshot", WAITS_FOR_SNAPSHOT},
	{"RecoveryApplyDelay", WAITS_FOR_APPLY_DELAY},
	{"RecoveryWalStream", WAITS_FOR_STREAM},
	{"RecoveryRetrieveRetryInterval", WAITS_FOR_RETRY},
	{"RestoreCommand", WAITS_FOR_ARCHIVE},
};

/* The events are those of one process and its workers, separated by spaces. */
static void
count_look(Processes *processes, int pid, const char *events)
{
	const char *padded = format(" %s ", events != NULL ? events : "");
	Waits *waits = NULL;

	for (int i = 0; i < processes->waits_count; i++)
		if (processes->waits[i].pid == pid)
			waits = &processes->waits[i];
	if (waits == NULL)
		waits = append_item(processes->waits, processes->waits_count);
	waits->pid = pid;
	for (int i = 0; i < lengthof(wait_events); i++)
		waits->of[wait_events[i].kind] +=
			strstr(padded, format(" %s ", wait_events[i].event)) != NULL;
}

void
watch_waits(Facts *facts, double until)
{
	const Server *server = facts->server;
	const char *error;

	for (int left = LOOKS; left > 0; left--)
	{
		for_each_row(row, run_query(server, server->connection, waits_query, &error))
		{
			int pid = next_number(&row);

			count_look(&facts->processes, pid, next_text(&row));
		}
		pause_until(clock_seconds() +
					Max((until - clock_seconds()) / left, LEAST_SECONDS_BETWEEN_LOOKS));
	}

	/* A vacuum that came or went meanwhile has not waited all along. */
	for (int i = 0; i < facts->processes.waits_count; i++)
		facts->processes.waits[i].looks = LOOKS;
}

static void
read_process(Row *row, Process *process)
{
	process->pid = next_number(row);
	process->leader = next_number(row);
	process->database = next_text(row);
	process->role = next_text(row);
	process->type = next_text(row);
	process->state = next_text(row);
	process->is_autovacuum = next_flag(row);
	process->seconds = next_real(row);
	process->xmin_age = next_number(row);
	process->writes = next_flag(row);
	process->blocker = next_number(row);
}

static void
read_lock(Row *row, Lock *lock)
{
	lock->database = next_number(row);
	lock->relation = next_number(row);
	lock->pid = next_number(row);
	lock->is_granted = next_flag(row);
	lock->stops_vacuum = next_flag(row);
}

void
read_processes(Facts *facts)
{
	const Server *server = facts->server;
	Processes *processes = &facts->processes;
	const char *error = NULL;

	for_each_row(row, run_query(server, server->connection, processes_query, &error))
		read_process(&row, append_item(processes->items, processes->count));
	for_each_row(row, run_query(server, server->connection, locks_query, &error))
		read_lock(&row, append_item(processes->locks, processes->lock_count));
	if (error != NULL)
		note_omission(&facts->omissions,
					  format("Sessions and their locks could not be read: %s.", error), NULL);
}
