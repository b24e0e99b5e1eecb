/*
 * rescue.c
 *	  The command line of pg_upkeep rescue, and its steps in order.
 */
#include "postgres_fe.h"

#include "commands.h"
#include "common/display.h"
#include "common/layout.h"
#include "common/query.h"
#include "common/scratch.h"
#include "common/units.h"
#include "rescue/rescue.h"

#define DEFAULT_JOBS 4

#define OLDEST_TARGET 2000000000

/* Younger rows are left for later, as freezing them would only add writes. */
#define FREEZE_MIN_AGE 50000000

static const struct option options[] = {
	{"cancel-autovacuum", no_argument, NULL, OPTION_CANCEL_AUTOVACUUM},
	{"drop-slot", required_argument, NULL, OPTION_DROP_SLOT},
	{"dry-run", no_argument, NULL, OPTION_DRY_RUN},
	{"jobs", required_argument, NULL, 'j'},
	{"parallel", required_argument, NULL, 'P'},
	{"quiet", no_argument, NULL, 'q'},
	{"rollback-prepared", required_argument, NULL, OPTION_ROLLBACK_PREPARED},
	{"target-age", required_argument, NULL, OPTION_TARGET_AGE},
	{"terminate", required_argument, NULL, OPTION_TERMINATE},
	{"verbose", no_argument, NULL, 'v'},
	{0},
};

static const char help[] =
	"pg_upkeep rescue brings writes back to a server at the wraparound limit, and\n"
	"then freezes on to a safe age. It works on all databases.\n"
	"\nUsage:\n  pg_upkeep rescue [OPTION]... [DBNAME]\n"
	"\nNothing is dropped or ended unless one of these names it (each repeatable):\n"
	"      --drop-slot=NAME         drop this replication slot\n"
	"      --rollback-prepared=GID  roll back this prepared transaction\n"
	"      --terminate=PID          end this session\n"
	"\nOptions:\n"
	"      --cancel-autovacuum      cancel an autovacuum that holds a table we need\n"
	"      --target-age=AGE         stop at this age (autovacuum_freeze_max_age)\n"
	"  -j, --jobs=NUM               work on up to this many tables at a time (4)\n"
	"  -P, --parallel=NUM           give a table up to this many workers (all)\n"
	"      --dry-run                diagnose and show the work, and do nothing\n"
	"  -q, --quiet                  print no line for each table\n"
	"  -v, --verbose                print the server's report on each table\n";

static void
add_removals(RescueSettings *settings, int option, WordList names)
{
	for (int i = 0; i < names.count; i++)
		*append_item(settings->removals, settings->removal_count) =
			(Removal){option, names.items[i]};
}

static void
accept_option(void *argument, int option, const char *name, const char *value)
{
	RescueSettings *settings = argument;

	if (option == 'j')
		settings->budget.jobs = parse_number(name, value, 1, MAX_JOBS);
	else if (option == 'P')
		settings->budget.workers = parse_number(name, value, 0, MAX_WORKERS);
	else if (option == 'q')
		settings->quiet = true;
	else if (option == 'v')
		settings->verbose = true;
	else if (option == OPTION_CANCEL_AUTOVACUUM)
		settings->cancel_autovacuum = true;
	else if (option == OPTION_DRY_RUN)
		settings->dry_run = true;
	else if (option == OPTION_TARGET_AGE)
		settings->target_age = parse_number(name, value, 0, OLDEST_TARGET);
	else if (option == OPTION_TERMINATE)
		add_removals(settings, option, parse_process_ids(name, value));
	else if (option == OPTION_DROP_SLOT)
		add_removals(settings, option, parse_slot_names(name, value));
	else /* A transaction's identifier may be any text, so it is taken as it is. */
		add_removals(settings, option, (WordList){&value, 1});
}

static void
begin(Rescue *rescue, int argc, char **argv)
{
	const CommandLine command = {help, "j:P:qv", options, accept_option};
	RescueSettings *settings = &rescue->settings;
	Server *server = &rescue->server;

	*rescue = (Rescue){
		.started_at = clock_seconds(),
		.settings = {.budget = {DEFAULT_JOBS, UNKNOWN}, .target_age = UNKNOWN},
	};
	parse_command_line(argc, argv, &command, &settings->common, settings);
	connect_server(server, &settings->common, true);
	rescue->sessions = plan_sessions(server);

	rescue->target_xid_age = Min(server->freeze_max_age, OLDEST_DEFAULT_TARGET);
	rescue->target_mxid_age = Min(server->multixact_freeze_max_age, OLDEST_DEFAULT_TARGET);
	if (settings->target_age != UNKNOWN)
		rescue->target_xid_age = rescue->target_mxid_age = settings->target_age;

	refresh_ages(rescue);
	rescue->writes_refused = exhausted_resource(&rescue->ages) != NULL;
	rescue->goal = goal_line(rescue);
}

/* Older servers count this back from the oldest holder, and not from the present. */
static int
freeze_min_age(const Rescue *rescue)
{
	int64 held = rescue->holders.count > 0 ? rescue->holders.items[0].xid_age : 0;

	return Min(Max(rescue->target_xid_age - held, 0) / 4, FREEZE_MIN_AGE);
}

static void
start_runner(Rescue *rescue)
{
	const RescueSettings *settings = &rescue->settings;
	SessionPlan *sessions = &rescue->sessions;
	RunOptions run = {
		.budget = settings->budget,
		.quiet = settings->quiet,
		.hide_plain_warnings = !settings->verbose,
		.cancel_autovacuum = settings->cancel_autovacuum,
		.watch = watch_for_writes,
		.watch_argument = rescue,
	};

	if (run.budget.workers == UNKNOWN)
	{
		Row row = first_row(require_query(
			&rescue->server, "SELECT least(current_setting('max_parallel_workers')::int,"
							 " current_setting('max_worker_processes')::int)"));

		run.budget.workers = next_number(&row);
	}

	/* Ages of zero make each VACUUM read all that it must to advance the table's age. */
	add_session_setting(sessions, "vacuum_cost_delay", "0");
	add_session_setting(sessions, "vacuum_freeze_table_age", "0");
	add_session_setting(sessions, "vacuum_multixact_freeze_table_age", "0");
	add_session_setting(sessions, "vacuum_multixact_freeze_min_age", "0");
	add_session_setting(sessions, "vacuum_freeze_min_age", format("%d", freeze_min_age(rescue)));
	rescue->runner = create_runner(&rescue->server, sessions, run);
}

/* Vacuuming is in vain if writes could not come back, or if no database could get younger. */
static bool
is_in_vain(const Rescue *rescue)
{
	const char *heading = "VACUUM cannot help until this is out of the way";

	if (rescue->writes_refused &&
		print_holders_behind(rescue, first_milestone(rescue), heading) > 0)
		return true;
	return !is_any_database_behind(rescue, reachable_line(rescue, rescue->goal)) &&
		   print_holders_behind(rescue, rescue->goal, heading) > 0;
}

static int
take_steps(Rescue *rescue)
{
	describe_danger(rescue);
	find_holders(rescue);
	if (!remove_named_holders(rescue))
		return EXIT_FAILED;
	if (is_in_vain(rescue))
	{
		print_gaps(&rescue->server, "Not seen");
		putchar('\n');
		say("Nothing was vacuumed. Remove what is listed, then run rescue again.");
		return EXIT_FINDINGS;
	}

	if (is_any_database_behind(rescue, rescue->goal))
	{
		if (print_holders_behind(rescue, rescue->goal, "This limits how far VACUUM can get") > 0)
			putchar('\n');
		say(format("Freezing down to XID age %s%s.", format_count(rescue->target_xid_age),
				   rescue->sessions.stock_note));
		if (rescue->settings.dry_run)
		{
			print_milestones(rescue);
			return EXIT_FINDINGS;
		}
		start_runner(rescue);
		pass_milestones(rescue);
		close_runner(rescue->runner);
		report_engine_use(rescue->runner);
		wait_for_autovacuum(rescue);
	}
	else if (!rescue->settings.dry_run)
		refresh_limits(rescue);
	return give_verdict(rescue);
}

int
rescue_main(int argc, char **argv)
{
	Rescue rescue;
	int result;

	begin(&rescue, argc, argv);
	result = take_steps(&rescue);
	PQfinish(rescue.server.connection);
	return is_interrupted() ? EXIT_FAILED : result;
}
