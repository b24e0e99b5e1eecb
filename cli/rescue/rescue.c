/*
 * rescue.c
 *	  The steps of pg_upkeep rescue, from a server that refuses writes to one at a
 *	  safe age.
 *
 * Nothing in this folder takes a transaction ID, and nothing is kept between runs:
 * the ages in the catalog say what is still to do.  Each file calls only those that
 * are listed after it:
 *
 *	verdict.c		judges the result, and names what is left
 *	autovacuum.c	waits for the databases that only autovacuum can finish
 *	milestones.c	runs the rounds of work
 *	round.c			plans one round
 *	attempts.c		which tables have been tried
 *	writes.c		whether the server accepts writes
 *	removal.c		lists and removes holders
 *	situation.c		the latest ages and holders
 *	line.c			which IDs must be frozen
 *	settings.c		the command line
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/display.h"
#include "base/fail.h"
#include "base/interrupt.h"
#include "base/omissions.h"
#include "base/scratch.h"
#include "base/units.h"
#include "catalog/ages.h"
#include "catalog/reach.h"
#include "client/login.h"
#include "client/query.h"
#include "client/rows.h"
#include "client/server.h"
#include "rescue/attempts.h"
#include "rescue/autovacuum.h"
#include "rescue/line.h"
#include "rescue/milestones.h"
#include "rescue/removal.h"
#include "rescue/rescue.h"
#include "rescue/round.h"
#include "rescue/settings.h"
#include "rescue/situation.h"
#include "rescue/verdict.h"
#include "rescue/writes.h"
#include "run/policy.h"
#include "run/runner.h"
#include "run/session.h"

/* Younger rows are left for later, as freezing them would only add writes. */
#define FREEZE_MIN_AGE 50000000

typedef struct Rescue
{
	RescueSettings settings;
	Server server;
	SessionPlan sessions;
	Situation situation;
	Attempts attempts;
	WriteWatch writes;
} Rescue;

/*
 * Older servers count vacuum_freeze_min_age back from the oldest holder, and not
 * from the next XID.  So it must fit into what that holder leaves of the target
 * age.
 */
static int
freeze_min_age(const Situation *situation)
{
	int64 held = situation->holders.count > 0 ? situation->holders.items[0].xid_age : 0;

	return Min(Max(situation->target.xid_age - held, 0) / 4, FREEZE_MIN_AGE);
}

static void
watch_amid_jobs(void *writes)
{
	watch_for_writes(writes);
}

/*
 * Each statement is to process only the table that it names.  Citus would send it to other
 * nodes, which may be down.  TimescaleDB would add all of a hypertable's chunks, however
 * young, unless it is told to stand aside as it does for a restore.
 */
static void
confine_statements(const Server *server, SessionPlan *sessions)
{
	add_session_setting(sessions, CITUS_PROPAGATION_SETTING, "off");
	if (server->is_superuser)
		add_session_setting(sessions, "timescaledb.restoring", "on");
	if (!server->has_citus || !sessions->is_pooled || server->features.only)
		return;
	pg_log_warning("through a transaction pooler, Citus sends the VACUUM of a distributed table "
				   "to the other nodes too");
	pg_log_warning_hint("Connect to the server itself, or to a pool in session mode.");
}

static Runner *
start_runner(Rescue *rescue)
{
	const RescueSettings *settings = &rescue->settings;
	SessionPlan *sessions = &rescue->sessions;
	RunOptions run = {
		.budget = settings->budget,
		.wal_rate = settings->limits.wal_rate,
		.quiet = settings->quiet,
		.hide_plain_warnings = !settings->verbose,
		.cancel_autovacuum = settings->cancel_autovacuum,
		.watch = watch_amid_jobs,
		.watch_argument = &rescue->writes,
	};

	if (run.budget.workers == UNKNOWN)
	{
		Row row = first_row(require_query(
			&rescue->server, "SELECT least(current_setting('max_parallel_workers')::int,"
							 " current_setting('max_worker_processes')::int)"));

		run.budget.workers = next_number(&row);
	}

	/* With table ages of zero, each VACUUM is aggressive, and so can advance relfrozenxid. */
	add_session_setting(sessions, "vacuum_cost_delay", "0");
	add_session_setting(sessions, "vacuum_freeze_table_age", "0");
	add_session_setting(sessions, "vacuum_multixact_freeze_table_age", "0");
	add_session_setting(sessions, "vacuum_multixact_freeze_min_age", "0");
	add_session_setting(sessions, "vacuum_freeze_min_age",
						format("%d", freeze_min_age(&rescue->situation)));
	confine_statements(&rescue->server, sessions);
	return create_runner(&rescue->server, sessions, run);
}

/*
 * Vacuuming is in vain if writes could not come back, or if no database could get
 * younger.  Then this also gives the line that the holders in the way are behind.
 */
static bool
is_in_vain(const Situation *situation, Line *line)
{
	*line = first_milestone(situation);
	if (are_writes_refused(&situation->ages) && is_any_holder_behind(situation, *line))
		return true;
	*line = situation->goal;
	return !is_any_database_behind(&situation->ages, reachable_goal(situation)) &&
		   is_any_holder_behind(situation, *line);
}

static void
announce_work(const Situation *situation, const SessionPlan *sessions, Limits limits)
{
	print_holders_behind(situation, situation->goal, "This limits how far VACUUM can get");
	if (is_any_holder_behind(situation, situation->goal))
		putchar('\n');
	say(format("Freezing down to XID age %s%s.", format_count(situation->target.xid_age),
			   sessions->stock_note));
	if (has_limits(limits))
		say(describe_limits(sessions, limits));
	warn_of_failsafe(situation->server, limits, situation->ages.xid_age, situation->ages.mxid_age);
}

static int
take_steps(Rescue *rescue)
{
	Situation *situation = &rescue->situation;
	const Campaign campaign = {&rescue->settings, &rescue->sessions, situation, &rescue->attempts};
	Line blocked;

	print_danger(&situation->ages);
	find_holders(situation);
	if (!remove_named_holders(situation, &rescue->settings))
		return EXIT_FAILED;
	if (is_in_vain(situation, &blocked))
	{
		print_holders_behind(situation, blocked, "VACUUM cannot help until this is out of the way");
		print_omissions(&situation->omissions, "Not seen");
		putchar('\n');
		say("Nothing was vacuumed. Remove what is listed, then run rescue again.");
		return EXIT_FINDINGS;
	}

	if (is_any_database_behind(&situation->ages, situation->goal))
	{
		Runner *runner;

		announce_work(situation, &rescue->sessions, rescue->settings.limits);
		if (rescue->settings.dry_run)
		{
			rehearse_milestones(&campaign, &rescue->writes);
			return EXIT_FINDINGS;
		}
		runner = start_runner(rescue);
		pass_milestones(&campaign, runner, &rescue->writes);
		close_runner(runner);
		report_engine_use(runner);
		wait_for_autovacuum(situation, &rescue->writes);
	}
	else if (!rescue->settings.dry_run)
		refresh_limits(&rescue->server);
	watch_for_writes(&rescue->writes);
	return give_verdict(situation, &rescue->attempts);
}

int
rescue_main(int argc, char **argv)
{
	double started_at = clock_seconds();
	Rescue rescue = {0};
	int result;

	read_rescue_settings(argc, argv, &rescue.settings);
	connect_server(&rescue.server, &rescue.settings.common, true);
	rescue.sessions = plan_sessions(&rescue.server, false);
	plan_limits(&rescue.server, &rescue.sessions, rescue.settings.limits);
	rescue.situation = read_situation(&rescue.server, rescue.settings.target_age);
	rescue.writes = begin_write_watch(&rescue.situation, started_at);
	result = take_steps(&rescue);
	release_cluster_connection(&rescue.server);
	return is_interrupted() ? EXIT_FAILED : result;
}
