/*
 * vacuum.c
 *	  pg_upkeep vacuum: the steps of a run in order, and its summary.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "commands.h"
#include "common/display.h"
#include "common/holders.h"
#include "common/query.h"
#include "common/runner.h"
#include "common/scratch.h"
#include "common/units.h"
#include "common/wait.h"
#include "vacuum/planner.h"

/* What the engine gives a process, and the share of shared_buffers that all may take. */
#define RING_KILOBYTES (16 * 1024)
#define RING_SHARE_DIVISOR 8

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

/* The workers that build VACUUM FULL's indexes are the server's affair, and outside the budget. */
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
warn_of_old_holder(Server *server, const Ages *ages)
{
	HolderList holders = read_holders(server);

	rank_holders(&holders, ages);
	if (holders.count == 0 || holders.items[0].xid_age <= DEFAULT_MAX_HOLDER_AGE)
		return;
	pg_log_warning("the horizon is held %s transactions back",
				   format_count(holders.items[0].xid_age));
	pg_log_warning_detail("%s.", holders.items[0].description);
	pg_log_warning_hint("What changed since then may not be removed or frozen. See: %s",
						suggest_command(server->options, "status", NULL));
}

static void
announce_plan(const Server *server, const VacuumSettings *settings, const SessionPlan *sessions,
			  const Selection *selection, const Plan *plan)
{
	TaskList tasks = list_outcomes(plan);
	int64 pages = 0;

	for (int i = 0; i < tasks.count; i++)
		pages += tasks.items[i].pages;
	say(format("%s (%s) in %s%s.", format_counted(tasks.count, "table"),
			   format_bytes((double) pages * server->block_size),
			   format_counted(selection->databases_read, "database"),
			   settings->analyze_only ? ", with stock ANALYZE" :
			   settings->full		  ? ", with stock VACUUM FULL" :
										sessions->stock_note));
}

/* This runs even after the time limit.  It is quick, and without it no database gets younger. */
static bool
update_database_ages(Runner *runner, const Ages *ages, const TaskList *done)
{
	bool *was_vacuumed = scratch_zeroed(ages->database_count * sizeof(bool));
	TaskList tasks = {0};
	bool succeeded = true;

	for (int i = 0; i < done->count; i++)
		if (done->items[i].state == TASK_DONE || done->items[i].state == TASK_CANCELED)
			was_vacuumed[done->items[i].database - ages->databases] = true;
	for (int i = 0; i < ages->database_count; i++)
		if (was_vacuumed[i])
			add_horizon_task(&tasks, runner->server, &ages->databases[i]);

	runner->options.deadline = 0;
	run_tasks(runner, tasks);
	for (int i = 0; i < tasks.count; i++)
		succeeded &= tasks.items[i].state == TASK_DONE;
	return succeeded;
}

typedef struct Tally
{
	int of_state[TASK_CANCELED + 1];
	int64 pages_done;
} Tally;

static void
add_to_tally(Server *server, Tally *tally, const TaskList *tasks)
{
	for (const Task *task = tasks->items; task < tasks->items + tasks->count; task++)
	{
		int earlier = tally->of_state[task->state]++;

		if (task->state == TASK_DONE)
			tally->pages_done += task->pages;
		else if (task->problem != NULL && earlier < MOST_LISTED)
			note_gap(server, format("%s: %s", shown_table_name(task->table), task->problem), NULL);
	}
}

static void
append_tally(PQExpBuffer text, int count, const char *what)
{
	if (count > 0)
		appendPQExpBuffer(text, "; %s %s", format_count(count), what);
}

/* Returns whether every table that still exists was done. */
static bool
sum_up(Server *server, const VacuumSettings *settings, const Plan *plan, double seconds)
{
	PQExpBuffer text = scratch_buffer();
	TaskList outcomes = list_outcomes(plan);
	Tally tally = {0};
	const int *counts = tally.of_state;
	int unfinished;

	add_to_tally(server, &tally, &outcomes);
	unfinished = counts[TASK_WAITING] + counts[TASK_DEFERRED] + counts[TASK_CANCELED];

	appendPQExpBuffer(text, "Done: %s (%s) in %s", format_counted(counts[TASK_DONE], "table"),
					  format_bytes((double) tally.pages_done * server->block_size),
					  format_duration(seconds));
	append_tally(text, counts[TASK_FAILED], "failed");
	append_tally(text, counts[TASK_LOCKED], "locked");
	append_tally(text, counts[TASK_VANISHED], "vanished");
	append_tally(text, counts[TASK_UNSUPPORTED], "not supported");
	append_tally(text, plan->forbidden + counts[TASK_FORBIDDEN], "not permitted");
	append_tally(text, unfinished,
				 is_interrupted() ? "left when interrupted" : "left at the time limit");

	if (!settings->quiet)
	{
		say(format("%s.", text->data));
		print_gaps(server, "Not done");
	}
	else if (unfinished > 0)
		pg_log_warning("%s", text->data);
	return counts[TASK_FAILED] + counts[TASK_LOCKED] + counts[TASK_FORBIDDEN] + unfinished == 0;
}

/* A timeout that came with this very command, as in PGOPTIONS, is meant for it. */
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

/* The jobs share what the server's settings allow one VACUUM. */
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
				   RING_KILOBYTES, RING_SHARE_DIVISOR * jobs));

	/* Writing each page once puts pruning off, and a cancel would throw it away. */
	if (settings->time_limit > 0 || settings->give_way)
		add_session_setting(sessions, "pg_upkeep.write_once", "off");
}

/* Every database has rough statistics before any gets better ones. */
static void
run_in_stages(Runner *runner, const VacuumSettings *settings, const Selection *selection,
			  const Plan *last)
{
	static const char *const targets[] = {"1", "10", NULL};
	const SessionPlan usual = *runner->sessions;

	for (int stage = 0; stage < lengthof(targets) && !should_stop(runner); stage++)
	{
		Plan plan = *last;

		if (targets[stage] != NULL)
		{
			plan = make_plan(runner->server, settings, selection, usual.uses_engine, true);
			add_session_setting(runner->sessions, "default_statistics_target", targets[stage]);
		}
		if (stage == 0)
			add_session_setting(runner->sessions, "vacuum_cost_delay", "0");
		if (!runner->options.quiet)
			say(format("Stage %d of %d, with statistics target %s.", stage + 1,
					   (int) lengthof(targets), targets[stage] ? targets[stage] : "as configured"));
		run_plan(runner, &plan);

		close_runner(runner);
		*runner->sessions = usual;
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

static bool
carry_out(Server *server, const VacuumSettings *settings, SessionPlan *sessions, const Ages *ages,
		  const Selection *selection, const Plan *plan, double started_at)
{
	RunOptions options = {
		.budget = choose_budget(settings, selection),
		.keeps_worker_setting = settings->workers == UNKNOWN,
		.deadline = settings->time_limit > 0 ? started_at + settings->time_limit : 0,
		.quiet = settings->quiet,
		.cancel_autovacuum = settings->cancel_autovacuum,
		.waiters = settings->give_way ? WAITERS_GIVE_WAY :
				   settings->full	  ? WAITERS_IGNORE :
										WAITERS_REPORT,
	};
	bool ages_updated = true;
	Runner *runner;

	tune_sessions(sessions, settings, plan);
	keep_requested_lock_timeout(server, sessions);
	runner = create_runner(server, sessions, options);
	if (settings->analyze_in_stages)
		run_in_stages(runner, settings, selection, plan);
	else
		run_plan(runner, plan);
	if (!settings->analyze_only && server->features.skip_database_stats)
		ages_updated = update_database_ages(runner, ages, &plan->tables);
	close_runner(runner);
	if (!settings->quiet && !settings->analyze_only && !settings->full &&
		has_any_begun(&plan->tables))
		report_engine_use(runner);
	return sum_up(server, settings, plan, clock_seconds() - started_at) && ages_updated;
}

int
vacuum_main(int argc, char **argv)
{
	double started_at = clock_seconds();
	VacuumSettings settings;
	Server server;
	SessionPlan sessions;
	Selection selection;
	Ages ages;
	Plan plan;
	bool is_complete;

	read_vacuum_settings(argc, argv, &settings);
	if (settings.time_limit > 0)
		set_time_limit(started_at + settings.time_limit);
	connect_server(&server, &settings.common, settings.all_databases);
	check_server(&server, &settings);
	sessions = plan_sessions(&server);
	sessions.skips_locked = settings.skip_locked;
	if (settings.analyze_in_stages)
		require_own_sessions(&sessions, "--analyze-in-stages");
	if (settings.give_way)
		require_own_sessions(&sessions, "--give-way");
	if (settings.cancel_autovacuum)
		require_own_sessions(&sessions, "--cancel-autovacuum");
	ages = read_ages(&server);
	selection = select_tables(&server, &settings, &ages);
	if (selection.databases_read == 0)
		fail(server.gap_count > 0 ? server.gaps[0].what : "no database could be read",
			 "\"pg_upkeep status\" shows what this role can reach.");

	is_complete = check_names(&server, &settings) && selection.databases_missed == 0;
	plan = make_plan(&server, &settings, &selection, sessions.uses_engine, false);
	is_complete &= plan.forbidden == 0;
	if (settings.quiet && !is_complete)
		for (int i = 0; i < server.gap_count; i++)
			pg_log_warning("%s", server.gaps[i].what);
	if (!settings.analyze_only)
		warn_of_old_holder(&server, &ages);
	if (!settings.quiet)
		announce_plan(&server, &settings, &sessions, &selection, &plan);

	if (settings.dry_run)
	{
		print_plan(&server, &settings, &plan);
		print_gaps(&server, "Would not be done");
	}
	else
		is_complete &=
			carry_out(&server, &settings, &sessions, &ages, &selection, &plan, started_at);

	PQfinish(server.connection);
	return is_interrupted() ? EXIT_FAILED : is_complete ? EXIT_CLEAN : EXIT_FINDINGS;
}
