/*
 * settings.c
 *	  The command line of pg_upkeep rescue.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "base/units.h"
#include "client/values.h"
#include "rescue/settings.h"
#include "run/policy.h"

#define DEFAULT_JOBS 4

#define OLDEST_TARGET 2000000000

enum
{
	OPTION_DROP_SLOT = FIRST_LONG_OPTION,
	OPTION_ROLLBACK_PREPARED,
	OPTION_TERMINATE,
	OPTION_CANCEL_AUTOVACUUM,
	OPTION_DRY_RUN,
	OPTION_MAX_SLOWDOWN,
	OPTION_MAX_WAL_RATE,
	OPTION_TARGET_AGE
};

static const struct option options[] = {
	{"cancel-autovacuum", no_argument, NULL, OPTION_CANCEL_AUTOVACUUM},
	{"drop-slot", required_argument, NULL, OPTION_DROP_SLOT},
	{"dry-run", no_argument, NULL, OPTION_DRY_RUN},
	{"jobs", required_argument, NULL, 'j'},
	{"max-slowdown", required_argument, NULL, OPTION_MAX_SLOWDOWN},
	{"max-wal-rate", required_argument, NULL, OPTION_MAX_WAL_RATE},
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
	"  -P, --parallel=NUM           give a table up to this many workers (all)\n" LIMITS_HELP
	"      --dry-run                diagnose and show the work, and do nothing\n"
	"  -q, --quiet                  print no line for each table\n"
	"  -v, --verbose                print the server's report on each table\n";

static void
add_removals(RescueSettings *settings, RemovalKind kind, WordList names)
{
	for (int i = 0; i < names.count; i++)
		*append_item(settings->removals, settings->removal_count) =
			(Removal){.kind = kind, .name = names.items[i]};
}

static void
add_terminations(RescueSettings *settings, PidList pids)
{
	for (int i = 0; i < pids.count; i++)
		*append_item(settings->removals, settings->removal_count) =
			(Removal){REMOVE_SESSION, format("%d", pids.items[i]), pids.items[i]};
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
	else if (option == OPTION_MAX_WAL_RATE)
		settings->limits.wal_rate = parse_wal_rate(name, value);
	else if (option == OPTION_MAX_SLOWDOWN)
		settings->limits.slowdown = parse_slowdown(name, value);
	else if (option == OPTION_TARGET_AGE)
		settings->target_age = parse_number(name, value, 0, OLDEST_TARGET);
	else if (option == OPTION_TERMINATE)
		add_terminations(settings, parse_process_ids(name, value));
	else if (option == OPTION_DROP_SLOT)
		add_removals(settings, REMOVE_SLOT, parse_slot_names(name, value));
	else /* A transaction's identifier may be any text, so it is taken as it is. */
		add_removals(settings, REMOVE_PREPARED, (WordList){&value, 1});
}

void
read_rescue_settings(int argc, char **argv, RescueSettings *settings)
{
	const CommandLine command = {help, "j:P:qv", options, accept_option};

	*settings = (RescueSettings){.budget = {DEFAULT_JOBS, UNKNOWN}, .target_age = UNKNOWN};
	parse_command_line(argc, argv, &command, &settings->common, settings);
}
