/*
 * monitor.c
 *	  Watches running statements: how far they are, and whom they wait for.
 *
 * A locked table is never skipped unasked.  It goes to the back of the queue
 * once, and then waits for as long as it takes.
 *
 * A look costs the server about as much as the vacuums of several small tables.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "common/activity.h"
#include "common/display.h"
#include "common/query.h"
#include "common/runner.h"
#include "common/scratch.h"
#include "common/units.h"

#define EAGER_LOOK_SECONDS 0.005
#define FIRST_LOOK_SECONDS 0.05
#define BATCH_LOOK_SECONDS 0.25
#define SLOWEST_LOOK_SECONDS 0.5
#define REPORT_AGAIN_SECONDS 60

/* pg_locks is only read for those that wait.  A prepared transaction has process ID 0. */
static const char waits_query[] =
	"SELECT a.pid, (SELECT relation FROM pg_locks l WHERE l.pid = a.pid AND NOT granted LIMIT 1),"
	" blocker, EXISTS (SELECT FROM pg_stat_get_activity(blocker) WHERE usesysid IS NULL)"
	" FROM pg_stat_get_activity(NULL) a, unnest(pg_blocking_pids(a.pid)) AS blocker"
	" WHERE a.wait_event = 'relation' AND a.pid IN (%s) ORDER BY 1, 4 DESC";

/* The weaker modes are those of other vacuums, which hold up no query by waiting. */
static const char waiters_query[] =
	"SELECT holder, l.pid FROM pg_locks l, unnest(pg_blocking_pids(l.pid)) AS holder"
	" WHERE NOT granted AND locktype = 'relation' AND mode IN ('ShareLock',"
	" 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')"
	" AND waitstart < now() - current_setting('deadlock_timeout')::interval"
	" ORDER BY waitstart";

typedef struct Wait
{
	Oid relation;
	int blocker;
	bool is_autovacuum;
} Wait;

static void
note_progress(Job *job, const RunningVacuum *vacuum)
{
	const Task *task = job->batch.tasks[0];
	const Storage *storage;
	double share;
	int64 pages;

	job->activity[0] = '\0';
	if (vacuum == NULL || vacuum->phase == NULL || job->batch.count > 1 || task->table == NULL)
		return;
	strlcpy(job->activity, describe_vacuum_progress(vacuum), sizeof(job->activity));

	/* The TOAST table comes second. */
	storage = vacuum->relation == task->table->toast.oid ? &task->table->toast : &task->table->heap;
	share = (double) vacuum->scanned_pages / Max(vacuum->pages, 1);
	pages = share * storage->pages + (storage == &task->table->toast ? task->table->heap.pages : 0);
	job->scanned_pages = (double) task->pages * pages / Max(table_pages(task->table), 1);
}

/* We are queued for the lock already, so the worker that autovacuum starts next is behind us. */
static bool
cancel_autovacuum(Runner *runner, Job *job, int pid)
{
	Server *server = runner->server;
	const char *error;
	PGresult *result = run_query(server, server->connection,
								 format("SELECT pg_cancel_backend(pid) FROM pg_stat_activity"
										" WHERE pid = %d AND usesysid IS NULL"
										" AND pid = ANY (pg_blocking_pids(%d))",
										pid, job->pid),
								 &error);

	clear_display();
	if (result == NULL && PQstatus(server->connection) == CONNECTION_OK)
	{
		pg_log_warning("could not cancel autovacuum: %s", error);
		pg_log_warning_hint("%s", server->features.signal_autovacuum_role ?
									  grant_to_role(server, "pg_signal_autovacuum_worker") :
									  "On this server version only a superuser can.");
		runner->options.cancel_autovacuum = false;
	}
	else if (PQntuples(result) > 0 && !runner->options.quiet && pid != job->reported_blocker)
	{
		say(format("Canceled autovacuum (process %d) to get at %s.", pid,
				   describe_batch(&job->batch)));
		job->reported_blocker = pid;
	}
	return result != NULL;
}

static const char *
describe_blocker(const Wait *wait, const Activity *activity)
{
	const RunningVacuum *vacuum = find_vacuum(activity, wait->blocker);

	if (vacuum != NULL)
		return format("%s (process %d: %s)", describe_vacuum_kind(vacuum), wait->blocker,
					  describe_vacuum_progress(vacuum));
	if (wait->blocker == 0)
		return "a prepared transaction";
	return format("%s %d", wait->is_autovacuum ? "autovacuum process" : "session", wait->blocker);
}

static void
report_wait(Job *job, const Wait *wait, const Activity *activity)
{
	const char *blocker = describe_blocker(wait, activity);
	bool is_news = wait->blocker != job->reported_blocker;

	snprintf(job->activity, sizeof(job->activity), "waiting for %s", blocker);
	if (job->runner->options.quiet ||
		!(is_news || (!has_live_display() && clock_seconds() >= job->next_report)))
		return;
	say(format("%s is waiting for %s.%s", describe_batch(&job->batch), blocker,
			   wait->is_autovacuum && is_news ? " --cancel-autovacuum would cancel it." : ""));
	job->reported_blocker = wait->blocker;
	job->next_report = clock_seconds() + REPORT_AGAIN_SECONDS;
}

static void
handle_wait(Job *job, const Wait *wait, const Activity *activity)
{
	Runner *runner = job->runner;
	const Task *task = job->batch.tasks[0];

	/* If it waits for anything but its own table, it has done work that would be lost. */
	bool can_step_aside = !task->keeps_its_turn && runner->queue.unstarted > 0 &&
						  wait->relation == task->table->heap.oid;

	if (wait->is_autovacuum && runner->options.cancel_autovacuum &&
		cancel_autovacuum(runner, job, wait->blocker))
		return;
	if (job->batch.count > 1 || can_step_aside)
		cancel_job(job, CANCEL_TO_GO_ROUND);
	else
		report_wait(job, wait, activity);
}

static bool
find_wait(const PGresult *waits, int pid, Wait *wait)
{
	for_each_row(row, waits)
	{
		if (next_number(&row) != pid)
			continue;
		wait->relation = next_number(&row);
		wait->blocker = next_number(&row);
		wait->is_autovacuum = next_flag(&row);
		return true;
	}
	return false;
}

static void
handle_waiters(Job *job, const PGresult *waiters)
{
	const RunOptions *options = &job->runner->options;
	bool gives_way = options->waiters == WAITERS_GIVE_WAY;

	for_each_row(row, waiters)
	{
		int waiter;

		if (next_number(&row) != job->pid)
			continue;
		waiter = next_number(&row);
		if (waiter != job->reported_waiter && !options->quiet)
			say(format(gives_way ? "%s gives way to session %d." :
								   "%s holds up session %d, and any queries behind that. "
								   "--give-way would let them pass.",
					   describe_batch(&job->batch), waiter));
		job->reported_waiter = waiter;
		if (gives_way)
			cancel_job(job, CANCEL_TO_GIVE_WAY);
		return;
	}
}

/*
 * Soon for a new statement, in case it is stuck, and less often as it ages.  Most
 * batches end before their first look.  An autovacuum that we may cancel is
 * likely to be there, and every moment behind it is lost.
 */
void
plan_next_look(Job *job, double now)
{
	double least = FIRST_LOOK_SECONDS;

	if (job->batch.count > 1)
		least = BATCH_LOOK_SECONDS;
	else if (job->runner->options.cancel_autovacuum)
		least = EAGER_LOOK_SECONDS;
	job->next_look = now + Min(Max(now - job->started_at, least), SLOWEST_LOOK_SECONDS);
}

/* Behind a transaction pooler there is nothing to see, and a look would only queue with the jobs.
 */
static bool
can_look(Runner *runner)
{
	const char *error;

	if (runner->sessions->is_pooled && runner->options.watch == NULL)
		return false;
	if (cluster_connection(runner->server, &error) != NULL)
		return true;
	if (!runner->warned_of_blindness && !should_stop(runner))
	{
		clear_display();
		pg_log_warning("going on without a connection to watch the jobs: %s", error);
		pg_log_warning_detail("Until there is one, progress and lock waits are not seen, and "
							  "--give-way and --cancel-autovacuum do nothing.");
		runner->warned_of_blindness = true;
	}
	return false;
}

void
look_at_jobs(Runner *runner)
{
	Server *server = runner->server;
	PQExpBuffer pids = scratch_buffer();
	double now = clock_seconds();
	double longest = 0;
	bool is_due = false;
	Activity activity;
	const char *error;
	PGresult *waits;
	PGresult *waiters = NULL;

	for_each_busy_job(job, runner)
	{
		is_due |= now >= job->next_look;
		longest = Max(longest, now - job->started_at);
		appendPQExpBuffer(pids, "%s%d", pids->len > 0 ? ", " : "", job->pid);
	}
	if (!is_due)
		return;
	if (!can_look(runner))
	{
		for_each_busy_job(job, runner) plan_next_look(job, now);
		return;
	}

	if (server->options->echo)
		clear_display();
	activity = read_activity(server);
	waits = run_query(server, server->connection, format(waits_query, pids->data), &error);
	if (runner->options.waiters != WAITERS_IGNORE && !runner->sessions->is_pooled &&
		longest >= SLOWEST_LOOK_SECONDS)
		waiters = run_query(server, server->connection, waiters_query, &error);
	for_each_busy_job(job, runner)
	{
		Wait wait;

		plan_next_look(job, now);
		note_progress(job, find_vacuum(&activity, job->pid));
		if (find_wait(waits, job->pid, &wait))
			handle_wait(job, &wait, &activity);
		else if (job->pid != 0)
			handle_waiters(job, waiters);
	}
	if (runner->options.watch != NULL)
		runner->options.watch(runner->options.watch_argument);
}
