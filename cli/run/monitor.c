/*
 * monitor.c
 *	  Watches running statements: how far they are, and whom they wait for.
 *
 * A locked table is skipped only if the user asked for that.  Otherwise it goes to
 * the back of the queue once, and then waits for as long as it takes.
 *
 * A look costs the server about as much as vacuuming several small tables, so looks
 * are rationed.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/display.h"
#include "base/scratch.h"
#include "base/units.h"
#include "catalog/activity.h"
#include "client/query.h"
#include "client/rows.h"
#include "run/monitor.h"
#include "run/pins.h"
#include "run/stopping.h"

#define EAGER_LOOK_SECONDS 0.005
#define FIRST_LOOK_SECONDS 0.05
#define BATCH_LOOK_SECONDS 0.25
#define SLOWEST_LOOK_SECONDS 0.5
#define REPORT_AGAIN_SECONDS 60

/* Most pins last for microseconds. */
#define PIN_PATIENCE_SECONDS 1.0

/*
 * Finds whom our jobs wait for.  It reads pg_locks only for those that wait, since
 * that is costly.  A prepared transaction appears as process 0.
 */
static const char waits_query[] =
	"SELECT a.pid, (SELECT relation FROM pg_locks l WHERE l.pid = a.pid AND NOT granted LIMIT 1),"
	" blocker, EXISTS (SELECT FROM pg_stat_get_activity(blocker) WHERE usesysid IS NULL)"
	" FROM pg_stat_get_activity(NULL) a, unnest(pg_blocking_pids(a.pid)) AS blocker"
	" WHERE a.wait_event = 'relation' AND a.pid IN (%s) ORDER BY 1, 4 DESC";

/*
 * Finds who waits for our jobs.  The weaker lock modes are left out: they are those
 * of other vacuums, and no query queues up behind them.
 */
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

/* What the monitor keeps about the statement of one job. */
typedef struct Watched
{
	JobView view;
	int reported_blocker;
	int reported_waiter;
	double next_report;
	double next_pin_warning; /* or 0 while it waits for no pin */
} Watched;

struct Monitor
{
	Server *server;
	const RunOptions *options;
	bool is_pooled;
	JobList jobs;
	const Queue *queue;
	Watched *watched;		 /* one for each job */
	bool cancels_autovacuum; /* it was asked for, and the server has not refused it */
	bool warned_of_blindness;
};

Monitor *
create_monitor(Server *server, const RunOptions *options, bool is_pooled, JobList jobs,
			   const Queue *queue)
{
	Monitor *monitor = scratch_zeroed(sizeof(Monitor));

	*monitor = (Monitor){.server = server,
						 .options = options,
						 .is_pooled = is_pooled,
						 .jobs = jobs,
						 .queue = queue,
						 .watched = scratch_zeroed(jobs.count * sizeof(Watched)),
						 .cancels_autovacuum = options->cancel_autovacuum};
	return monitor;
}

static Watched *
watched(const Monitor *monitor, const Job *job)
{
	Assert(job >= monitor->jobs.items && job < monitor->jobs.items + monitor->jobs.count);
	return &monitor->watched[job - monitor->jobs.items];
}

const JobView *
view_of_job(const Monitor *monitor, const Job *job)
{
	return &watched(monitor, job)->view;
}

static void
update_view(JobView *view, const Job *job, const RunningVacuum *vacuum)
{
	const Task *task = job->batch.tasks[0];
	const Storage *storage;
	double share;
	int64 pages;

	view->activity[0] = '\0';
	if (vacuum == NULL || vacuum->phase == NULL || job->batch.count > 1 || task->table == NULL)
		return;
	strlcpy(view->activity, describe_vacuum_progress(vacuum), sizeof(view->activity));

	/* VACUUM does the TOAST table after the heap, so by then the heap's pages are done. */
	storage = vacuum->relation == task->table->toast.oid ? &task->table->toast : &task->table->heap;
	share = (double) vacuum->scanned_pages / Max(vacuum->pages, 1);
	pages = share * storage->pages + (storage == &task->table->toast ? task->table->heap.pages : 0);
	view->scanned_pages = (double) task->pages * pages / Max(table_pages(task->table), 1);
}

/* We are queued for the lock already, so the worker that autovacuum starts next is behind us. */
static bool
cancel_autovacuum(Monitor *monitor, const Job *job, int pid)
{
	Watched *seen = watched(monitor, job);
	Server *server = monitor->server;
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
		monitor->cancels_autovacuum = false;
	}
	else if (PQntuples(result) > 0 && !monitor->options->quiet && pid != seen->reported_blocker)
	{
		say(format("Canceled autovacuum (process %d) to get at %s.", pid,
				   describe_batch(&job->batch)));
		seen->reported_blocker = pid;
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
report_wait(Monitor *monitor, const Job *job, const Wait *wait, const Activity *activity)
{
	Watched *seen = watched(monitor, job);
	const char *blocker = describe_blocker(wait, activity);
	bool is_news = wait->blocker != seen->reported_blocker;

	snprintf(seen->view.activity, sizeof(seen->view.activity), "waiting for %s", blocker);
	if (monitor->options->quiet ||
		!(is_news || (!has_live_display() && clock_seconds() >= seen->next_report)))
		return;
	say(format("%s is waiting for %s.%s", describe_batch(&job->batch), blocker,
			   wait->is_autovacuum && is_news ? " --cancel-autovacuum would cancel it." : ""));
	seen->reported_blocker = wait->blocker;
	seen->next_report = clock_seconds() + REPORT_AGAIN_SECONDS;
}

static void
handle_wait(Monitor *monitor, Job *job, const Wait *wait, const Activity *activity)
{
	const Task *task = job->batch.tasks[0];

	/* A job that waits for any lock but its table's has done work, which a cancel would waste. */
	bool can_step_aside = !task->keeps_its_turn && monitor->queue->unstarted > 0 &&
						  wait->relation == task->table->heap.oid;

	if (wait->is_autovacuum && monitor->cancels_autovacuum &&
		cancel_autovacuum(monitor, job, wait->blocker))
		return;
	if (job->batch.count > 1 || can_step_aside)
		cancel_job(job, CANCEL_TO_GO_ROUND);
	else
		report_wait(monitor, job, wait, activity);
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
handle_waiters(Monitor *monitor, Job *job, const PGresult *waiters)
{
	Watched *seen = watched(monitor, job);
	const RunOptions *options = monitor->options;
	bool gives_way = options->waiters == WAITERS_GIVE_WAY;

	for_each_row(row, waiters)
	{
		int waiter;

		if (next_number(&row) != job->pid)
			continue;
		waiter = next_number(&row);
		if (waiter != seen->reported_waiter && !options->quiet)
			say(format(gives_way ? "%s gives way to session %d." :
								   "%s holds up session %d, and any queries behind that. "
								   "--give-way would let them pass.",
					   describe_batch(&job->batch), waiter));
		seen->reported_waiter = waiter;
		if (gives_way)
			cancel_job(job, CANCEL_TO_GIVE_WAY);
		return;
	}
}

static void
watch_pin(Monitor *monitor, const Job *job, bool is_waiting, double now)
{
	Watched *seen = watched(monitor, job);

	if (!is_waiting)
	{
		seen->next_pin_warning = 0;
		return;
	}
	strlcpy(seen->view.activity, "waiting for a pinned page", sizeof(seen->view.activity));
	if (seen->next_pin_warning == 0)
		seen->next_pin_warning = now + PIN_PATIENCE_SECONDS;
	if (now < seen->next_pin_warning)
		return;
	warn_of_pin(monitor->server, job->pid, describe_batch(&job->batch));
	seen->next_pin_warning = now + Max(now - job->started_at, REPORT_AGAIN_SECONDS);
}

/*
 * A new statement gets a look soon, in case it is stuck, and then less often as it
 * ages.  A batch gets its first later, since most end before that.  With
 * --cancel-autovacuum we look at once, because an autovacuum is likely to be in the
 * way, and all time behind it is lost.
 */
static void
plan_next_look(Monitor *monitor, const Job *job, double now)
{
	double least = FIRST_LOOK_SECONDS;

	if (job->batch.count > 1)
		least = BATCH_LOOK_SECONDS;
	else if (monitor->cancels_autovacuum)
		least = EAGER_LOOK_SECONDS;
	watched(monitor, job)->view.next_look =
		now + Min(Max(now - job->started_at, least), SLOWEST_LOOK_SECONDS);
}

void
begin_monitoring(Monitor *monitor, const Job *job)
{
	*watched(monitor, job) = (Watched){
		.reported_blocker = UNKNOWN, .reported_waiter = UNKNOWN, .next_report = job->started_at};
	plan_next_look(monitor, job, job->started_at);
}

/* A transaction pooler hides the jobs' backends, and a look would only queue behind the jobs. */
static bool
can_look(Monitor *monitor)
{
	const char *error;

	if (monitor->is_pooled && monitor->options->watch == NULL)
		return false;
	if (cluster_connection(monitor->server, &error) != NULL)
		return true;
	if (!monitor->warned_of_blindness && !should_stop())
	{
		clear_display();
		pg_log_warning("going on without a connection to watch the jobs: %s", error);
		pg_log_warning_detail("Until there is one, progress and lock waits are not seen, and "
							  "--give-way and --cancel-autovacuum do nothing.");
		monitor->warned_of_blindness = true;
	}
	return false;
}

void
look_at_jobs(Monitor *monitor)
{
	Server *server = monitor->server;
	PQExpBuffer pids = scratch_buffer();
	double now = clock_seconds();
	double longest = 0;
	bool is_due = false;
	Activity activity;
	const char *error;
	PGresult *waits;
	PGresult *waiters = NULL;
	PGresult *pins = NULL;

	for_each_busy_job(job, monitor->jobs)
	{
		is_due |= now >= watched(monitor, job)->view.next_look;
		longest = Max(longest, now - job->started_at);
		appendPQExpBuffer(pids, "%s%d", pids->len > 0 ? ", " : "", job->pid);
	}
	if (!is_due)
		return;
	if (!can_look(monitor))
	{
		for_each_busy_job(job, monitor->jobs)
		{
			plan_next_look(monitor, job, now);
		}
		return;
	}

	if (server->options->echo)
		clear_display();
	activity = read_activity(server);
	waits = run_query(server, server->connection, format(waits_query, pids->data), &error);
	if (monitor->options->waiters != WAITERS_IGNORE && !monitor->is_pooled &&
		longest >= SLOWEST_LOOK_SECONDS)
		waiters = run_query(server, server->connection, waiters_query, &error);
	if (longest >= SLOWEST_LOOK_SECONDS)
		pins = read_pin_waits(server, pids->data);
	for_each_busy_job(job, monitor->jobs)
	{
		Wait wait;

		plan_next_look(monitor, job, now);
		update_view(&watched(monitor, job)->view, job, find_vacuum(&activity, job->pid));
		watch_pin(monitor, job, waits_for_pin(pins, job->pid), now);
		if (find_wait(waits, job->pid, &wait))
			handle_wait(monitor, job, &wait, &activity);
		else if (job->pid != 0)
			handle_waiters(monitor, job, waiters);
	}
	if (monitor->options->watch != NULL)
		monitor->options->watch(monitor->options->watch_argument);
}
