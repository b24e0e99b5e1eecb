/*
 * vacuum.c
 *	  The steps of pg_upkeep vacuum.
 *
 * Each file of this folder calls only those that are listed after it:
 *
 *	summary.c		says what will be done, and what was
 *	document.c		says the same in JSON
 *	results.c		sums up the server's reports, and finds who kept dead rows
 *	planner.c		turns the selected tables into tasks
 *	selection.c		finds the tables, and puts them in order
 *	overlaps.c		what a statement on another table does for a shard or a chunk
 *	families.c		how they are related, by partitioning or inheritance
 *	forecast.c		the pages that their vacuums would read
 *	needs.c			what --due leaves of the work on each
 *	lookup.c		what the user's names mean in one database
 *	databases.c		which databases the user means
 *	statistics.c	which tables were never analyzed
 *	settings.c		the command line
 *	names.c			the syntax of --table and --schema
 *	patterns.c		patterns of names
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/display.h"
#include "base/fail.h"
#include "base/interrupt.h"
#include "base/omissions.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "base/wait.h"
#include "catalog/ages.h"
#include "catalog/holders.h"
#include "catalog/reach.h"
#include "client/options.h"
#include "client/query.h"
#include "client/rows.h"
#include "client/server.h"
#include "engine_facts.h"
#include "run/policy.h"
#include "run/queue.h"
#include "run/runner.h"
#include "run/session.h"
#include "run/stopping.h"
#include "run/task.h"
#include "vacuum/databases.h"
#include "vacuum/document.h"
#include "vacuum/lookup.h"
#include "vacuum/planner.h"
#include "vacuum/selection.h"
#include "vacuum/settings.h"
#include "vacuum/summary.h"
#include "vacuum/vacuum.h"

typedef struct VacuumRun
{
	double started_at;
	VacuumSettings settings;
	Server server;
	SessionPlan sessions;
	Omissions omissions;
	Ages ages;
	Selection selection;
	Plan plan;
	Results results;
} VacuumRun;

static void
check_server(const Server *server, const VacuumSettings *settings)
{
	if (settings->no_process_main && !server->features.process_main)
		usage_error("--no-process-main needs PostgreSQL 16 or later");
	if (settings->missing_stats_only && !server->features.inherited_statistics)
		usage_error("--missing-stats-only needs PostgreSQL 15 or later");
	if (settings->buffer_usage_limit != NULL && !server->features.buffer_usage_limit)
		usage_error("--buffer-usage-limit needs PostgreSQL 16 or later");
}

/* VACUUM FULL gets no workers from us.  The server chooses those that rebuild its indexes. */
static Budget
choose_budget(const VacuumSettings *settings, const Selection *selection)
{
	Budget budget = {settings->jobs, settings->workers};

	if (settings->full || settings->analyze_only)
		budget.workers = 0;
	else if (budget.workers == UNKNOWN)
		budget.workers = selection->most_workers;
	return budget;
}

static void
warn_of_old_holder(const Server *server, const Ages *ages, Omissions *omissions)
{
	HolderList holders = read_holders(server, omissions);

	rank_holders(&holders, ages);
	if (holders.count == 0 || holders.items[0].xid_age <= DEFAULT_MAX_HOLDER_AGE)
		return;
	pg_log_warning("the horizon is held %s transactions back",
				   format_count(holders.items[0].xid_age));
	pg_log_warning_detail("%s.", holders.items[0].description);
	pg_log_warning_hint("What changed since then may not be removed or frozen. See: %s",
						suggest_command(server->options, "status", NULL));
}

static bool
is_any_passed_on(const Selection *selection)
{
	for (int i = 0; i < selection->count; i++)
		if (selection->items[i]->is_passed_on)
			return true;
	return false;
}

static void
warn_of_unkept_limits(const VacuumRun *run)
{
	int64 xid_age = 0;
	int64 mxid_age = 0;

	for (int i = 0; i < run->selection.count; i++)
	{
		xid_age = Max(xid_age, table_xid_age(run->selection.items[i]->table));
		mxid_age = Max(mxid_age, table_mxid_age(run->selection.items[i]->table));
	}
	if (is_any_passed_on(&run->selection) && has_limits(run->settings.limits))
	{
		pg_log_warning("--max-wal-rate and --max-slowdown do not hold for the shards of Citus");
		pg_log_warning_hint("They do with --this-node, run on each node.");
	}
	warn_of_failsafe(&run->server, run->settings.limits, xid_age, mxid_age);
}

/* This runs even after the time limit.  It is quick, and without it no database gets younger. */
static bool
update_database_ages(Runner *runner, const Server *server, const Ages *ages, const TaskList *done)
{
	bool *was_vacuumed = scratch_zeroed(ages->database_count * sizeof(bool));
	bool *was_passed_on = scratch_zeroed(ages->database_count * sizeof(bool));
	TaskList tasks = {0};
	bool succeeded = true;

	for (const Task *task = done->items; task < done->items + done->count; task++)
	{
		if (task->state != TASK_DONE && task->state != TASK_CANCELED)
			continue;
		was_vacuumed[task->database - ages->databases] = true;
		was_passed_on[task->database - ages->databases] |= task->is_passed_on;
	}
	for (int i = 0; i < ages->database_count; i++)
		if (was_vacuumed[i])
			add_horizon_task(&tasks, server, &ages->databases[i], was_passed_on[i]);

	allow_wrap_up();
	run_tasks(runner, tasks);
	for (int i = 0; i < tasks.count; i++)
		succeeded &= tasks.items[i].state == TASK_DONE;
	return succeeded;
}

/* Sessions get no lock_timeout, unless it was given to this very command, as in PGOPTIONS. */
static void
keep_requested_lock_timeout(const Server *server, SessionPlan *sessions)
{
	const char *error;

	for_each_row(row, run_statement(server, server->connection,
									"SELECT setting FROM pg_catalog.pg_settings"
									" WHERE name OPERATOR(pg_catalog.=) 'lock_timeout'"
									" AND source OPERATOR(pg_catalog.=) 'client'",
									&error))
		add_session_setting(sessions, "lock_timeout", next_text(&row));
}

/* The jobs divide among them the cost limit and the ring that one VACUUM would get. */
static void
tune_sessions(SessionPlan *sessions, const VacuumSettings *settings, const Plan *plan)
{
	int jobs = Min(settings->jobs, Max(plan->tables.count, 1));

	add_derived_setting(
		sessions, "vacuum_cost_limit",
		format("greatest(current_setting('vacuum_cost_limit')::int / %d, 1)::text", jobs));

	/* In the default ring, stock VACUUM spends its time waiting for WAL to be flushed. */
	if (!sessions->uses_engine)
		add_derived_setting(
			sessions, "vacuum_buffer_usage_limit",
			format("(SELECT greatest(setting::int, CASE WHEN source = 'default' THEN least(%d,"
				   " pg_size_bytes(current_setting('shared_buffers')) / 1024 / %d) END)::text"
				   " FROM pg_settings WHERE name = 'vacuum_buffer_usage_limit')",
				   RING_KILOBYTES_PER_PROCESS, RING_SHARE_DIVISOR * jobs));

	/* With write_once the engine prunes late, so a cancel would throw more work away. */
	if (settings->time_limit > 0 || settings->give_way)
		add_session_setting(sessions, UPKEEP_WRITE_ONCE_SETTING, "off");
}

/* Citus hands on the shards' reports and warnings only as debug messages. */
static void
listen_to_shards(VacuumRun *run)
{
	if (!is_any_passed_on(&run->selection))
		return;
	add_session_setting(&run->sessions, "client_min_messages", "debug1");
	add_session_setting(&run->sessions, "citus.worker_min_messages", "debug1");
	if (run->sessions.is_pooled)
		pg_log_warning("through a transaction pooler, a shard that is skipped goes unnoticed, and "
					   "the shards' rows are not counted");
}

/* Every database has rough statistics before any gets better ones. */
static void
run_in_stages(Runner *runner, VacuumRun *run)
{
	static const char *const targets[] = {"1", "10", NULL};
	const SessionPlan usual = run->sessions;

	for (int stage = 0; stage < lengthof(targets) && !should_stop(); stage++)
	{
		Plan plan = run->plan;

		if (targets[stage] != NULL)
		{
			plan = make_plan(&run->server, &run->settings, &run->selection, usual.uses_engine, true,
							 &run->omissions);
			add_session_setting(&run->sessions, "default_statistics_target", targets[stage]);
		}
		if (stage == 0)
			add_session_setting(&run->sessions, "vacuum_cost_delay", "0");
		if (!run->settings.quiet)
			say(format("Stage %d of %d, with statistics target %s.", stage + 1,
					   (int) lengthof(targets), targets[stage] ? targets[stage] : "as configured"));
		run_plan(runner, &plan);

		close_runner(runner);
		run->sessions = usual;
	}
}

static bool
has_any_begun(const TaskList *tasks)
{
	for (int i = 0; i < tasks->count; i++)
		if (tasks->items[i].state != TASK_WAITING)
			return true;
	return false;
}

/* Returns whether all of the plan was done. */
static bool
carry_out(VacuumRun *run)
{
	const VacuumSettings *settings = &run->settings;
	Server *server = &run->server;
	RunOptions options = {
		.budget = choose_budget(settings, &run->selection),
		.keeps_worker_setting = settings->workers == UNKNOWN,
		.wal_rate = settings->limits.wal_rate,
		.quiet = settings->quiet,
		.hide_reports = !settings->verbose,
		.cancel_autovacuum = settings->cancel_autovacuum,
		.waiters = settings->give_way ? WAITERS_GIVE_WAY :
				   settings->full	  ? WAITERS_IGNORE :
										WAITERS_REPORT,
	};
	int64 wal_mark = mark_wal(server, settings);
	bool ages_updated = true;
	Runner *runner;

	tune_sessions(&run->sessions, settings, &run->plan);
	keep_requested_lock_timeout(server, &run->sessions);
	listen_to_shards(run);
	runner = create_runner(server, &run->sessions, options);
	if (settings->analyze_in_stages)
		run_in_stages(runner, run);
	else
		run_plan(runner, &run->plan);
	if (!settings->analyze_only && server->features.skip_database_stats)
		ages_updated = update_database_ages(runner, server, &run->ages, &run->plan.tables);
	close_runner(runner);
	if (!settings->quiet && !settings->analyze_only && !settings->full &&
		has_any_begun(&run->plan.tables))
		report_engine_use(runner);
	run->results = gather_results(server, settings, &run->plan, wal_mark);
	run->results.seconds = clock_seconds() - run->started_at;
	print_summary(server, settings, &run->plan, &run->results, &run->omissions);
	return is_plan_done(&run->plan) && ages_updated;
}

/* Exits if the server, or a pooler before it, cannot do what the options ask. */
static void
prepare_sessions(VacuumRun *run)
{
	const VacuumSettings *settings = &run->settings;

	check_server(&run->server, settings);
	run->sessions = plan_sessions(&run->server, settings->skip_locked);
	if (settings->analyze_in_stages)
		require_own_sessions(&run->sessions, "--analyze-in-stages");
	if (settings->give_way)
		require_own_sessions(&run->sessions, "--give-way");
	if (settings->cancel_autovacuum)
		require_own_sessions(&run->sessions, "--cancel-autovacuum");
	if (settings->this_node && run->server.has_citus)
	{
		require_own_sessions(&run->sessions, "--this-node");
		run->sessions.limit_option = "--this-node";
		add_session_setting(&run->sessions, CITUS_PROPAGATION_SETTING, "off");
	}
	plan_limits(&run->server, &run->sessions, settings->limits);
}

/* Returns whether the plan covers all that the user asked for. */
static bool
plan_run(VacuumRun *run)
{
	const VacuumSettings *settings = &run->settings;
	Omissions *omissions = &run->omissions;
	bool found_all;

	run->ages = read_ages(&run->server);
	if (settings->due)
		read_members(&run->server, &run->ages, &(Omissions){0});
	run->selection = select_tables(&run->server, settings, &run->ages, omissions);
	if (run->selection.databases_read == 0)
		fail(omissions->count > 0 ? omissions->items[0].what : "no database could be read",
			 "\"pg_upkeep status\" shows what this role can reach.");

	if (run->selection.databases_missed > 0)
		note_omission(omissions,
					  format("To leave a database out for good, add an option such as "
							 "--exclude-database=%s.",
							 shell_word(shown_identifier(run->selection.first_missed->name))),
					  NULL);

	found_all = check_names(settings, &run->selection.names, omissions);
	run->plan = make_plan(&run->server, settings, &run->selection, run->sessions.uses_engine, false,
						  omissions);
	return found_all && run->selection.databases_missed == 0 && run->plan.forbidden == 0;
}

/* Returns whether all was done that the user asked for. */
static bool
take_steps(VacuumRun *run)
{
	const VacuumSettings *settings = &run->settings;
	bool is_complete;

	prepare_sessions(run);
	is_complete = plan_run(run);
	if (settings->quiet && !is_complete)
		warn_of_omissions(&run->omissions);
	if (!settings->analyze_only)
	{
		warn_of_old_holder(&run->server, &run->ages, &run->omissions);
		warn_of_unkept_limits(run);
	}
	if (!settings->quiet)
		announce_plan(&run->server, settings, &run->sessions, &run->selection, &run->plan);
	if (!settings->dry_run)
		return carry_out(run) && is_complete;

	if (!settings->prints_json)
	{
		print_plan(&run->server, settings, &run->plan);
		print_omissions(&run->omissions, "Would not be done");
	}
	return is_complete;
}

int
vacuum_main(int argc, char **argv)
{
	VacuumRun run = {.started_at = clock_seconds()};
	const VacuumSettings *settings = &run.settings;
	bool is_complete = true;

	read_vacuum_settings(argc, argv, &run.settings);
	if (settings->time_limit > 0)
		set_time_limit(run.started_at + settings->time_limit);
	connect_first_database(&run.server, &run.settings);
	if (!(settings->skip_standby && run.server.is_standby))
		is_complete = take_steps(&run);
	else if (!settings->quiet)
		say("The server is a standby, so nothing was done.");
	if (settings->prints_json)
		print_document(&(Document){&run.server, settings, &run.selection, &run.plan, &run.results,
								   &run.omissions, is_complete});

	release_cluster_connection(&run.server);
	return is_interrupted() ? EXIT_FAILED : is_complete ? EXIT_CLEAN : EXIT_FINDINGS;
}
