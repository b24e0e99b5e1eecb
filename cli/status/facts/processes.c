/*
 * processes.c
 *	  Small questions about the server's processes.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/facts/processes.h"

/* A process that polls for something leaves its wait for a moment each time. */
#define STEADY_SHARE 0.75

const Process *
find_process(const Processes *processes, int pid)
{
	for (int i = 0; i < processes->count; i++)
		if (processes->items[i].pid == pid)
			return &processes->items[i];
	return NULL;
}

const Process *
find_replay(const Processes *processes)
{
	for (int i = 0; i < processes->count; i++)
		if (processes->items[i].type != NULL && strcmp(processes->items[i].type, "startup") == 0)
			return &processes->items[i];
	return NULL;
}

double
wait_share(const Processes *processes, int pid, WaitKind kind)
{
	for (int i = 0; i < processes->waits_count; i++)
		if (processes->waits[i].pid == pid)
			return (double) processes->waits[i].of[kind] / processes->waits[i].looks;
	return 0;
}

bool
keeps_waiting(const Processes *processes, int pid, WaitKind kind)
{
	return wait_share(processes, pid, kind) >= STEADY_SHARE;
}

bool
is_idle_in_transaction(const Process *process)
{
	return process != NULL && process->state != NULL &&
		   strstr(process->state, "idle in transaction") != NULL;
}

const char *
describe_process(const Processes *processes, int pid)
{
	const Process *process = find_process(processes, pid);

	if (pid == PREPARED_PID)
		return "a prepared transaction";
	if (process == NULL || process->role == NULL)
		return format("%sprocess %d",
					  process != NULL && process->is_autovacuum ? "autovacuum " : "", pid);
	if (process->state == NULL || process->seconds == UNKNOWN)
		return format("session %d of %s", pid, printable(process->role));
	return format("session %d of %s (%s for %s)", pid, printable(process->role),
				  printable(process->state), format_duration(process->seconds));
}
