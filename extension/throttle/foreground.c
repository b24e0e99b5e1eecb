/*
 * foreground.c
 *	  Looks at what other sessions are doing, and at which other vacuums are paced.
 *
 * The foreground is the clients' sessions and their parallel workers, unless they are
 * vacuuming or analyzing.  Two things show how much it gets done: the server's count of
 * finished write transactions, and the processor time of a sample of the busy sessions.
 * The second serves for any statement, however long it runs, and falls whether the session
 * waits for a processor, a disk or a lock.
 *
 * Everything here is in the server's own shared memory, so the library need not be preloaded.
 * It is read without locks: a stale value spoils one look among hundreds.  Nothing is
 * allocated or logged, since a signal handler may be the caller.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/transam.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/backend_status.h"
#include "utils/wait_event.h"

#include "compat/vacuum.h"
#include "throttle/foreground.h"

/* A vacuum looks like any session between its tables, so it is remembered for this long. */
#define MEMORY_MICROSECONDS 1000000

#define NANOSECONDS_A_SECOND INT64CONST(1000000000)

static uint32 pause_event;

uint32
foreground_pause_event(void)
{
	if (pause_event == 0)
		pause_event = WaitEventExtensionNew("UpkeepPace");
	return pause_event;
}

/* Returns -1 if the process has gone. */
static int64
read_clock(clockid_t clock)
{
	struct timespec time;

	if (clock_gettime(clock, &time) != 0)
		return -1;
	return time.tv_sec * NANOSECONDS_A_SECOND + time.tv_nsec;
}

static WatchedSession *
find_session(Foreground *foreground, pid_t pid)
{
	for (int i = 0; i < foreground->session_count; i++)
		if (foreground->sessions[i].pid == pid)
			return &foreground->sessions[i];
	return NULL;
}

static KnownVacuum *
find_vacuum(Foreground *foreground, pid_t pid)
{
	for (int i = 0; i < foreground->vacuum_count; i++)
		if (foreground->vacuums[i].pid == pid)
			return &foreground->vacuums[i];
	return NULL;
}

/* Where other processes' clocks cannot be read, no session is watched, and pace.c assumes the
 * worst. */
static void
note_busy_session(Foreground *foreground, pid_t pid, int64 now)
{
#if defined(_POSIX_CPUTIME) && _POSIX_CPUTIME >= 0
	WatchedSession *known = find_session(foreground, pid);
	clockid_t clock;

	if (known != NULL)
		known->busy_at = now;
	else if (foreground->session_count < MAX_WATCHED_SESSIONS &&
			 clock_getcpuclockid(pid, &clock) == 0)
		foreground->sessions[foreground->session_count++] =
			(WatchedSession){pid, clock, now, read_clock(clock)};
#endif
}

static void
note_vacuum(Foreground *foreground, pid_t pid, bool is_pausing, int64 now)
{
	KnownVacuum *vacuum = find_vacuum(foreground, pid);
	WatchedSession *session = find_session(foreground, pid);

	if (session != NULL)
		*session = foreground->sessions[--foreground->session_count];
	if (vacuum == NULL)
	{
		if (foreground->vacuum_count == MAX_KNOWN_VACUUMS)
			return;
		vacuum = &foreground->vacuums[foreground->vacuum_count++];
		*vacuum = (KnownVacuum){.pid = pid, .paused_at = now - MEMORY_MICROSECONDS};
	}
	vacuum->seen_at = now;
	if (is_pausing)
		vacuum->paused_at = now;
}

static void
forget_past_vacuums(Foreground *foreground, int64 now)
{
	for (int i = foreground->vacuum_count - 1; i >= 0; i--)
		if (now - foreground->vacuums[i].seen_at > MEMORY_MICROSECONDS)
			foreground->vacuums[i] = foreground->vacuums[--foreground->vacuum_count];
}

/* Also makes room for others by dropping the sessions that have gone, or gone quiet. */
static double
collect_processor_seconds(Foreground *foreground, int64 now)
{
	int64 sum = 0;

	for (int i = foreground->session_count - 1; i >= 0; i--)
	{
		WatchedSession *session = &foreground->sessions[i];
		int64 used = read_clock(session->clock);

		sum += Max(used - session->processor_nanoseconds, 0);
		session->processor_nanoseconds = used;
		if (used < 0 || now - session->busy_at > MEMORY_MICROSECONDS)
			*session = foreground->sessions[--foreground->session_count];
	}
	return (double) sum / NANOSECONDS_A_SECOND;
}

/*
 * A session that waits for its client or a timer is not ours to speed up.  One that waits for
 * a table's lock may be waiting for this very vacuum, and would only lose by its pauses.
 */
static bool
is_busy(uint32 wait_event)
{
	uint32 class = wait_event & WAIT_CLASS_MASK;

	return wait_event == 0 || class == PG_WAIT_IO || compat_is_brief_lock_wait(wait_event);
}

static const volatile PGPROC *
leader_of(const volatile PGPROC *process)
{
	const PGPROC *leader = process->lockGroupLeader;

	return leader != NULL ? leader : process;
}

/* Returns whether the process is a busy part of the foreground. */
static bool
look_at(Foreground *foreground, const volatile PGPROC *process, int64 now)
{
	pid_t pid = process->pid;
	uint32 wait_event = process->wait_event_info;
	const volatile PGPROC *leader;
	const volatile PgBackendStatus *status;

	if (pid == 0 || (!LocalTransactionIdIsValid(process->vxid.lxid) && wait_event != pause_event))
		return false;
	leader = leader_of(process);
	if (leader == leader_of(MyProc) || (leader->statusFlags & PROC_IS_AUTOVACUUM))
		return false;

	/* The server exports only our own entry of this array, which is in the order of the PGPROCs. */
	status = MyBEEntry - MyProcNumber + GetNumberFromPGProc(leader);
	if (wait_event == pause_event || (leader->statusFlags & PROC_IN_VACUUM) ||
		status->st_progress_command == PROGRESS_COMMAND_ANALYZE)
	{
		note_vacuum(foreground, leader->pid,
					wait_event == pause_event || wait_event == WAIT_EVENT_VACUUM_DELAY, now);
		return false;
	}

	if (status->st_backendType != B_BACKEND || !is_busy(wait_event) ||
		find_vacuum(foreground, leader->pid) != NULL)
		return false;
	note_busy_session(foreground, pid, now);
	if ((wait_event & WAIT_CLASS_MASK) == PG_WAIT_IO)
		foreground->used_disk_at = now;
	return true;
}

PaceInterval
foreground_look(Foreground *foreground, int64 now)
{
	uint64 commits = ((volatile TransamVariablesData *) TransamVariables)->xactCompletionCount;
	PaceInterval interval = {
		.yield.seconds = (double) (now - foreground->looked_at) / USECS_PER_SEC,
		.yield.commits = (uint32) (commits - foreground->commits),
		.yield.processor_seconds = collect_processor_seconds(foreground, now),
	};

	Assert(pause_event != 0);
	forget_past_vacuums(foreground, now);
	for (int number = 0; number < MaxBackends; number++)
		interval.busy_sessions += look_at(foreground, GetPGProcByNumber(number), now);
	foreground->looked_at = now;
	foreground->commits = commits;
	return interval;
}

bool
foreground_uses_disk(const volatile Foreground *foreground)
{
	return foreground->looked_at - foreground->used_disk_at < MEMORY_MICROSECONDS;
}

int
foreground_paced_vacuums(const Foreground *foreground)
{
	int count = 1;

	for (int i = 0; i < foreground->vacuum_count; i++)
		count += foreground->looked_at - foreground->vacuums[i].paused_at < MEMORY_MICROSECONDS;
	return count;
}
