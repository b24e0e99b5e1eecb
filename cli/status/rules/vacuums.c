/*
 * vacuums.c
 *	  Says what a running vacuum spends its time on.
 *
 * Each function below recognizes one cause.  The table at the end lists them, and
 * the first that applies is the diagnosis.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/rules/commands.h"
#include "status/rules/vacuums.h"

#define MOST_SUSPECTS_NAMED 3

/* A vacuum that is paused for this share of its time counts as throttled. */
#define THROTTLED_SHARE 0.5

void
blame_lock_holder(const Facts *facts, int pid, const char *lead, Diagnosis *diagnosis)
{
	const char *next = "Let that finish, or end it if it is not needed.";

	if (pid == PREPARED_PID)
		next = "pg_prepared_xacts lists it, and its coordinator must commit it or roll it back.";
	else if (is_idle_in_transaction(find_process(&facts->processes, pid)))
	{
		next = "Ending that session rolls its transaction back.";
		diagnosis->command = termination_command(pid);
	}
	diagnosis->explanation =
		format("%s %s. %s", lead, describe_process(&facts->processes, pid), next);
}

/* The server does not show who pins a page, but that must be a session with a lock on the table. */
static bool
may_hold_pin(const Facts *facts, const ShownVacuum *shown, const Process *process)
{
	const Processes *processes = &facts->processes;

	if (process->leader != process->pid || process->pid == shown->vacuum.pid ||
		process->seconds < facts->activity_seconds || shown->details == NULL)
		return false;
	for (int i = 0; i < processes->lock_count; i++)
		if (processes->locks[i].pid == process->pid && processes->locks[i].is_granted &&
			is_lock_on(&processes->locks[i], shown->details->table, shown->vacuum.relation))
			return true;
	return false;
}

static bool
waits_for_pin(const Facts *facts, const ShownVacuum *shown, Diagnosis *diagnosis)
{
	const Processes *processes = &facts->processes;
	PQExpBuffer names = scratch_buffer();
	const Process *last = NULL;
	int count = 0;

	if (!keeps_waiting(processes, shown->vacuum.pid, WAITS_FOR_PIN) || shown->has_moved)
		return false;
	for (int i = 0; i < processes->count; i++)
	{
		if (!may_hold_pin(facts, shown, &processes->items[i]))
			continue;
		last = &processes->items[i];
		if (count++ < MOST_SUSPECTS_NAMED)
			appendPQExpBuffer(names, "%s%s", count > 1 ? ", or " : " It is probably ",
							  describe_process(processes, last->pid));
	}
	if (count > MOST_SUSPECTS_NAMED)
		appendPQExpBuffer(names, ", or one of %d more", count - MOST_SUSPECTS_NAMED);
	diagnosis->explanation =
		format("It waits for a buffer pin, which an open cursor or a stalled query holds.%s%s",
			   names->data, count > 0 ? ". Close the cursor, or end that transaction." : "");
	if (count == 1 && is_idle_in_transaction(last))
		diagnosis->command = termination_command(last->pid);
	return true;
}

static bool
waits_for_lock(const Facts *facts, const ShownVacuum *shown, Diagnosis *diagnosis)
{
	const Processes *processes = &facts->processes;

	if (!keeps_waiting(processes, shown->vacuum.pid, WAITS_FOR_LOCK) || shown->has_moved)
		return false;
	for (const Process *each = processes->items; each < processes->items + processes->count; each++)
		if (each->leader == shown->vacuum.pid && each->blocker != UNKNOWN)
		{
			blame_lock_holder(facts, each->blocker, "It waits for a lock of", diagnosis);
			return true;
		}
	return false;
}

/* A rough cost of vacuuming an index.  Graphs such as HNSW must be repaired around each dead row.
 */
static double
index_cost(const TableIndex *index)
{
	static const struct
	{
		const char *method;
		double per_page;
	} costs[] = {{"brin", 0}, {"btree", 1}, {"hash", 1}, {"gist", 2}, {"spgist", 2}, {"gin", 4}};

	for (int i = 0; i < lengthof(costs); i++)
		if (strcmp(index->method, costs[i].method) == 0)
			return costs[i].per_page * index->pages;
	return 50.0 * index->pages;
}

static bool
has_workers(const Processes *processes, int leader)
{
	for (int i = 0; i < processes->count; i++)
		if (processes->items[i].leader == leader && processes->items[i].pid != leader)
			return true;
	return false;
}

/*
 * The server does not show which index a vacuum is in.  Autovacuum takes them in the
 * order of their OIDs, so there a count tells.  Otherwise we name the costliest.
 */
static const TableIndex *
find_current_index(const Facts *facts, const ShownVacuum *shown, bool *is_certain)
{
	const RunningVacuum *vacuum = &shown->vacuum;
	const TableIndex *found = NULL;
	int count = 0;

	*is_certain = vacuum->is_autovacuum && vacuum->finished_indexes != UNKNOWN &&
				  !has_workers(&facts->processes, vacuum->pid);
	for (int i = 0; i < shown->details->index_count; i++)
	{
		const TableIndex *index = &shown->details->indexes[i];

		if (!is_index_of(shown, index))
			continue;
		if (*is_certain ? count == vacuum->finished_indexes :
						  found == NULL || index_cost(index) > index_cost(found))
			found = index;
		count++;
	}
	*is_certain |= count == 1;
	return found;
}

static const char *
describe_throttle(const Facts *facts, const ShownVacuum *shown)
{
	const struct
	{
		WaitKind kind;
		const char *limit;
	} throttles[] = {
		{WAITS_FOR_WAL_RATE, UPKEEP_NAME ".max_wal_rate"},
		{WAITS_FOR_REPLICA, UPKEEP_NAME ".max_replica_lag"},
		{WAITS_FOR_PACE, UPKEEP_NAME ".max_slowdown"},
		{WAITS_FOR_COST_DELAY, shown->vacuum.is_autovacuum ?
								   "autovacuum_vacuum_cost_delay and autovacuum_vacuum_cost_limit" :
								   "its cost delay"},
	};

	for (int i = 0; i < lengthof(throttles); i++)
	{
		double share = wait_share(&facts->processes, shown->vacuum.pid, throttles[i].kind);

		if (share >= THROTTLED_SHARE)
			return format("It is throttled by %s, and pauses for %s of the time.",
						  throttles[i].limit, share == 1 ? "nearly all" : "most");
	}
	return NULL;
}

static bool
is_in_index(const Facts *facts, const ShownVacuum *shown, Diagnosis *diagnosis)
{
	const RunningVacuum *vacuum = &shown->vacuum;
	const char *throttle = describe_throttle(facts, shown);
	PQExpBuffer text = scratch_buffer();
	const TableIndex *index;
	bool is_certain;

	if (shown->details == NULL || shown->has_moved ||
		!(is_in_phase(vacuum, PHASE_INDEXES) || is_in_phase(vacuum, "cleaning up indexes")) ||
		(index = find_current_index(facts, shown, &is_certain)) == NULL)
		return false;
	appendPQExpBuffer(text, "It is %sin the %s index %s, of %s.", is_certain ? "" : "probably ",
					  printable(index->method), sql_name(index->schema, index->name),
					  format_pages(facts->server, index->pages));
	if (vacuum->index_rounds > 0 && is_in_phase(vacuum, PHASE_INDEXES))
		appendPQExpBuffer(text, " This is pass %s over the indexes, for lack of %s.",
						  format_count(vacuum->index_rounds + 1),
						  vacuum->is_autovacuum ? "autovacuum_work_mem" : "maintenance_work_mem");
	if (strcmp(index->method, "hnsw") == 0)
	{
		appendPQExpBufferStr(text, " Such an index is quicker to rebuild just before a vacuum.");
		diagnosis->prevention = reindex_command(shown->details->table, index);
	}
	diagnosis->explanation = throttle != NULL ? format("%s %s", text->data, throttle) : text->data;
	return true;
}

/* A table's own cost parameters beat the server's, and serve from its next vacuum on. */
static bool
is_throttled(const Facts *facts, const ShownVacuum *shown, Diagnosis *diagnosis)
{
	const Details *details = shown->details;

	if ((diagnosis->explanation = describe_throttle(facts, shown)) == NULL)
		return false;
	if (shown->vacuum.is_autovacuum && details != NULL && !shown->is_on_toast &&
		(has_option(details->heap.options, "autovacuum_vacuum_cost_delay") ||
		 has_option(details->heap.options, "autovacuum_vacuum_cost_limit")))
		diagnosis->explanation =
			format("%s The table sets these as storage parameters.", diagnosis->explanation);
	return true;
}

static const struct
{
	const char *cause;
	bool is_obstacle;
	bool (*applies)(const Facts *facts, const ShownVacuum *shown, Diagnosis *diagnosis);
} causes[] = {
	{"pin", true, waits_for_pin},
	{"lock", true, waits_for_lock},
	{"slow_index", false, is_in_index},
	{"throttled", false, is_throttled},
};

Diagnosis
diagnose_vacuum(const Evidence *evidence, const ShownVacuum *shown)
{
	for (int i = 0; i < lengthof(causes); i++)
	{
		Diagnosis diagnosis = {.cause = causes[i].cause, .is_obstacle = causes[i].is_obstacle};

		if (causes[i].applies(evidence->facts, shown, &diagnosis))
			return diagnosis;
	}
	return (Diagnosis){.cause = "running", .explanation = ""};
}
