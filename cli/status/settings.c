/*
 * settings.c
 *	  The command line of pg_upkeep status.
 */
#include "postgres_fe.h"

#include "base/fail.h"
#include "base/units.h"
#include "catalog/holders.h"
#include "client/values.h"
#include "status/settings.h"

#define DEFAULT_WATCH_SECONDS 5
#define DEFAULT_SECONDS_FOR_NODES 30

enum
{
	OPTION_CLUSTER = FIRST_LONG_OPTION,
	OPTION_FORMAT,
	OPTION_MAX_DEAD,
	OPTION_MAX_HOLDER_AGE,
	OPTION_MAX_HOLDER_TIME,
	OPTION_MAX_MEMBERS,
	OPTION_MAX_MXID_AGE,
	OPTION_MAX_REPLAY_LAG,
	OPTION_MAX_WASTE,
	OPTION_MAX_XID_AGE,
	OPTION_MIN_TIME_LEFT,
	OPTION_SAMPLE,
	OPTION_TIME_LIMIT,
	OPTION_TOP,
	OPTION_WATCH
};

static const struct option options[] = {
	{"cluster", no_argument, NULL, OPTION_CLUSTER},
	{"format", required_argument, NULL, OPTION_FORMAT},
	{"max-dead", required_argument, NULL, OPTION_MAX_DEAD},
	{"max-holder-age", required_argument, NULL, OPTION_MAX_HOLDER_AGE},
	{"max-holder-time", required_argument, NULL, OPTION_MAX_HOLDER_TIME},
	{"max-members", required_argument, NULL, OPTION_MAX_MEMBERS},
	{"max-mxid-age", required_argument, NULL, OPTION_MAX_MXID_AGE},
	{"max-replay-lag", required_argument, NULL, OPTION_MAX_REPLAY_LAG},
	{"max-waste", required_argument, NULL, OPTION_MAX_WASTE},
	{"max-xid-age", required_argument, NULL, OPTION_MAX_XID_AGE},
	{"min-time-left", required_argument, NULL, OPTION_MIN_TIME_LEFT},
	{"sample", required_argument, NULL, OPTION_SAMPLE},
	{"table", required_argument, NULL, 't'},
	{"time-limit", required_argument, NULL, OPTION_TIME_LIMIT},
	{"top", required_argument, NULL, OPTION_TOP},
	{"t", required_argument, NULL, OPTION_TOP}, /* it meant --top before there was a --table */
	{"watch", optional_argument, NULL, OPTION_WATCH},
	{0},
};

static const char help[] =
	"pg_upkeep status shows how near a server is to wraparound, how long it has,\n"
	"what is in the way, and what to run. It reads all databases and changes nothing.\n"
	"\nUsage:\n  pg_upkeep status [OPTION]... [DBNAME]\n"
	"\nIt exits with 0 if all is well, 1 if it failed, and 2 for a finding:\n"
	"      --max-xid-age=AGE        a database is older (1000000000)\n"
	"      --max-mxid-age=AGE       its multixact age is higher (1000000000)\n"
	"      --max-members=PERCENT    multixact member space is fuller (50)\n"
	"      --min-time-left=DURATION a limit is nearer, and freezing is overdue (2d)\n"
	"      --max-holder-age=AGE     the horizon is held further back (50000000)\n"
	"      --max-holder-time=DURATION\n"
	"                               or has been held for longer (6h)\n"
	"      --max-dead=PERCENT       more of a table is dead rows (50)\n"
	"      --max-replay-lag=DURATION\n"
	"                               a standby is further behind (5min)\n"
	"      --max-waste=SIZE         housekeeping would gain more (no limit)\n"
	"\nOptions:\n"
	"  -t, --table=TABLE            say why this table is or is not being vacuumed\n"
	"      --cluster                report on each host of a list, or each Citus node\n"
	"      --time-limit=DURATION    with --cluster, wait this long for a node (31s)\n"
	"      --format=FORMAT          text, json or prometheus (text)\n"
	"      --sample=DURATION        measure rates for this long, or 0 for none (1s)\n"
	"      --watch[=DURATION]       report again and again, this far apart (5s)\n"
	"      --top=NUM                how many tables and databases to list (5)\n";

static const StatusSettings defaults = {
	.sample_seconds = 1,
	.top = 5,
	.time_limit = UNKNOWN,
	.max_xid_age = 1000000000,
	.max_mxid_age = 1000000000,
	.max_members_percent = 50,
	.max_holder_age = DEFAULT_MAX_HOLDER_AGE,
	.max_holder_time = 6 * 3600,
	.max_dead_percent = 50,
	.max_waste = UNKNOWN,
	.min_time_left = 2 * 24 * 3600,
	.max_replay_lag = 300,
};

static void
accept_table(StatusSettings *settings, const char *name)
{
	if (*name == '\0')
		usage_error("--table needs a value");
	if (settings->table != NULL)
		usage_error("--table can be given only once");
	settings->table = name;
}

static void
accept_option(void *argument, int option, const char *name, const char *value)
{
	StatusSettings *settings = argument;

	if (option == OPTION_CLUSTER)
		settings->cluster = true;
	else if (option == OPTION_TIME_LIMIT)
		settings->time_limit = parse_duration(name, value);
	else if (option == OPTION_FORMAT)
		settings->format = parse_choice(name, value, "text|json|prometheus");
	else if (option == OPTION_MAX_DEAD)
		settings->max_dead_percent = parse_percentage(name, value);
	else if (option == OPTION_MAX_HOLDER_AGE)
		settings->max_holder_age = parse_number(name, value, 0, PG_INT32_MAX);
	else if (option == OPTION_MAX_HOLDER_TIME)
		settings->max_holder_time = parse_duration(name, value);
	else if (option == 't')
		accept_table(settings, trim_value(value));
	else if (option == OPTION_MAX_MEMBERS)
		settings->max_members_percent = parse_percentage(name, value);
	else if (option == OPTION_MAX_MXID_AGE)
		settings->max_mxid_age = parse_number(name, value, 0, PG_INT32_MAX);
	else if (option == OPTION_MAX_REPLAY_LAG)
		settings->max_replay_lag = parse_duration(name, value);
	else if (option == OPTION_MAX_WASTE)
		settings->max_waste = parse_size(name, value, 1024 * 1024);
	else if (option == OPTION_MAX_XID_AGE)
		settings->max_xid_age = parse_number(name, value, 0, PG_INT32_MAX);
	else if (option == OPTION_MIN_TIME_LEFT)
		settings->min_time_left = parse_duration(name, value);
	else if (option == OPTION_SAMPLE)
		settings->sample_seconds = parse_duration(name, value);
	else if (option == OPTION_TOP)
		settings->top = parse_number(name, value, 0, PG_INT32_MAX);
	else if ((settings->watch_seconds =
				  value ? parse_duration(name, value) : DEFAULT_WATCH_SECONDS) == 0)
		usage_error("--watch must be more than zero");
}

static void
settle_cluster_options(StatusSettings *settings)
{
	if (settings->cluster && settings->table != NULL)
		usage_error("--table cannot be used with --cluster");
	if (settings->time_limit == UNKNOWN)
		settings->time_limit = settings->sample_seconds + DEFAULT_SECONDS_FOR_NODES;
	else if (!settings->cluster)
		usage_error("--time-limit needs --cluster");
	else if (settings->time_limit <= settings->sample_seconds)
		usage_error("--time-limit must be longer than --sample");
}

void
read_status_settings(int argc, char **argv, StatusSettings *settings)
{
	const CommandLine command = {help, "t:", options, accept_option};

	*settings = defaults;
	parse_command_line(argc, argv, &command, &settings->common, settings);
	settle_cluster_options(settings);
	if (settings->watch_seconds > 0 && settings->format == FORMAT_PROMETHEUS)
		usage_error("--watch cannot be used with --format=prometheus");
	if (settings->table != NULL && settings->format == FORMAT_PROMETHEUS)
		usage_error("--table cannot be used with --format=prometheus");
}
