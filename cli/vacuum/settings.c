/*
 * settings.c
 *	  The command line of pg_upkeep vacuum, and the VACUUM options that it means.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/fail.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "run/policy.h"
#include "vacuum/settings.h"

#define SMALLEST_RING_KILOBYTES 128
#define LARGEST_RING_KILOBYTES (INT64CONST(16) * 1024 * 1024)

enum
{
	OPTION_ANALYZE_IN_STAGES = FIRST_LONG_OPTION,
	OPTION_BUFFER_USAGE_LIMIT,
	OPTION_CANCEL_AUTOVACUUM,
	OPTION_DISABLE_PAGE_SKIPPING,
	OPTION_DRY_RUN,
	OPTION_DUE,
	OPTION_EXCLUDE_DATABASE,
	OPTION_EXCLUDE_TABLE,
	OPTION_FORCE_INDEX_CLEANUP,
	OPTION_FORMAT,
	OPTION_GIVE_WAY,
	OPTION_MAINTENANCE_DB,
	OPTION_MAX_SLOWDOWN,
	OPTION_MAX_WAL_RATE,
	OPTION_MIN_MXID_AGE,
	OPTION_MIN_XID_AGE,
	OPTION_MISSING_STATS_ONLY,
	OPTION_NO_INDEX_CLEANUP,
	OPTION_NO_PROCESS_MAIN,
	OPTION_NO_PROCESS_TOAST,
	OPTION_NO_TRUNCATE,
	OPTION_ORDER,
	OPTION_SKIP_LOCKED,
	OPTION_SKIP_STANDBY,
	OPTION_THIS_NODE,
	OPTION_TIME_LIMIT
};

static const struct option options[] = {
	{"all", no_argument, NULL, 'a'},
	{"analyze", no_argument, NULL, 'z'},
	{"analyze-in-stages", no_argument, NULL, OPTION_ANALYZE_IN_STAGES},
	{"analyze-only", no_argument, NULL, 'Z'},
	{"buffer-usage-limit", required_argument, NULL, OPTION_BUFFER_USAGE_LIMIT},
	{"cancel-autovacuum", no_argument, NULL, OPTION_CANCEL_AUTOVACUUM},
	{"disable-page-skipping", no_argument, NULL, OPTION_DISABLE_PAGE_SKIPPING},
	{"dry-run", no_argument, NULL, OPTION_DRY_RUN},
	{"due", no_argument, NULL, OPTION_DUE},
	{"exclude-database", required_argument, NULL, OPTION_EXCLUDE_DATABASE},
	{"exclude-schema", required_argument, NULL, 'N'},
	{"exclude-table", required_argument, NULL, OPTION_EXCLUDE_TABLE},
	{"force-index-cleanup", no_argument, NULL, OPTION_FORCE_INDEX_CLEANUP},
	{"format", required_argument, NULL, OPTION_FORMAT},
	{"freeze", no_argument, NULL, 'F'},
	{"full", no_argument, NULL, 'f'},
	{"give-way", no_argument, NULL, OPTION_GIVE_WAY},
	{"jobs", required_argument, NULL, 'j'},
	{"maintenance-db", required_argument, NULL, OPTION_MAINTENANCE_DB},
	{"max-slowdown", required_argument, NULL, OPTION_MAX_SLOWDOWN},
	{"max-wal-rate", required_argument, NULL, OPTION_MAX_WAL_RATE},
	{"min-mxid-age", required_argument, NULL, OPTION_MIN_MXID_AGE},
	{"min-xid-age", required_argument, NULL, OPTION_MIN_XID_AGE},
	{"missing-stats-only", no_argument, NULL, OPTION_MISSING_STATS_ONLY},
	{"no-index-cleanup", no_argument, NULL, OPTION_NO_INDEX_CLEANUP},
	{"no-process-main", no_argument, NULL, OPTION_NO_PROCESS_MAIN},
	{"no-process-toast", no_argument, NULL, OPTION_NO_PROCESS_TOAST},
	{"no-truncate", no_argument, NULL, OPTION_NO_TRUNCATE},
	{"order", required_argument, NULL, OPTION_ORDER},
	{"parallel", required_argument, NULL, 'P'},
	{"quiet", no_argument, NULL, 'q'},
	{"schema", required_argument, NULL, 'n'},
	{"skip-locked", no_argument, NULL, OPTION_SKIP_LOCKED},
	{"skip-standby", no_argument, NULL, OPTION_SKIP_STANDBY},
	{"table", required_argument, NULL, 't'},
	{"this-node", no_argument, NULL, OPTION_THIS_NODE},
	{"time-limit", required_argument, NULL, OPTION_TIME_LIMIT},
	{"verbose", no_argument, NULL, 'v'},
	{0},
};

static const char help[] =
	"pg_upkeep vacuum vacuums tables, the most urgent first.\n"
	"\nUsage:\n  pg_upkeep vacuum [OPTION]... [DBNAME]\n"
	"\nWhich tables (each name may be a pattern, as in 'log_*'; DBNAME too):\n"
	"  -a, --all                    those of all databases\n"
	"      --maintenance-db=DBNAME  where --all finds the list of databases\n"
	"      --exclude-database=NAME  not those of this database (repeatable)\n"
	"  -t, --table='TABLE[(COLS)]'  this table and its partitions (repeatable)\n"
	"      --exclude-table=TABLE    not this table or its partitions (repeatable)\n"
	"  -n, --schema=SCHEMA          those in this schema (repeatable)\n"
	"  -N, --exclude-schema=SCHEMA  not those in this schema (repeatable)\n"
	"      --due                    only those past autovacuum's thresholds\n"
	"      --min-xid-age=AGE        only those at least this old\n"
	"      --min-mxid-age=AGE       only those with at least this multixact age\n"
	"      --missing-stats-only     only those that lack statistics (with -Z)\n"
	"      --this-node              of a Citus cluster, only this server's shards\n"
	"\nWhat to do:\n"
	"  -z, --analyze                also update the planner's statistics\n"
	"  -Z, --analyze-only           only update the planner's statistics\n"
	"      --analyze-in-stages      like -Z, in three passes from rough to full\n"
	"  -F, --freeze                 freeze every row that can be frozen\n"
	"  -f, --full                   rewrite each table, under an exclusive lock\n"
	"      --buffer-usage-limit=SIZE\n"
	"                               size of the ring of buffers\n"
	"      --disable-page-skipping  distrust the visibility map\n"
	"      --force-index-cleanup    clean indexes even of a few dead rows\n"
	"      --no-index-cleanup       leave indexes alone\n"
	"      --no-process-main        vacuum only TOAST tables\n"
	"      --no-process-toast       leave TOAST tables alone\n"
	"      --no-truncate            keep the empty pages at a table's end\n"
	"\nHow:\n"
	"  -j, --jobs=NUM               work on up to this many tables at a time (1)\n"
	"  -P, --parallel=NUM           give a table up to this many workers\n"
	"      --order=urgent|size      most urgent first, or largest first (urgent)\n"
	"      --time-limit=DURATION    cancel what is left after, say, 90min\n" LIMITS_HELP
	"      --skip-locked            skip a locked table instead of waiting\n"
	"      --skip-standby           on a standby, do nothing and exit with 0\n"
	"      --cancel-autovacuum      cancel an autovacuum that holds a table\n"
	"      --give-way               stop for DDL that waits, and try again later\n"
	"      --dry-run                list the tables and their work, and do nothing\n"
	"      --format=text|json       the form of the summary (text)\n"
	"  -q, --quiet                  print only warnings and errors\n"
	"  -v, --verbose                print the server's report on each table\n";

/* A bare number counts kilobytes, as it does for the server. */
static const char *
parse_ring_size(const char *name, const char *value)
{
	int64 kilobytes = (parse_size(name, value, 1024) + 512) / 1024;

	if (kilobytes != 0 &&
		(kilobytes < SMALLEST_RING_KILOBYTES || kilobytes > LARGEST_RING_KILOBYTES))
		usage_error(format("%s must be 0, or a size from 128kB to 16GB", name));
	return kilobytes % 1024 == 0 ? format("%dMB", (int) kilobytes / 1024) :
								   format("%dkB", (int) kilobytes);
}

/* Returns false if the option is not a switch. */
static bool
set_switch(VacuumSettings *settings, int option)
{
	const struct
	{
		int option;
		bool *field;
	} switches[] = {
		{'a', &settings->all_databases},
		{'f', &settings->full},
		{'F', &settings->freeze},
		{'q', &settings->quiet},
		{'v', &settings->verbose},
		{'z', &settings->analyze},
		{'Z', &settings->analyze_only},
		{OPTION_ANALYZE_IN_STAGES, &settings->analyze_in_stages},
		{OPTION_CANCEL_AUTOVACUUM, &settings->cancel_autovacuum},
		{OPTION_DISABLE_PAGE_SKIPPING, &settings->disable_page_skipping},
		{OPTION_DRY_RUN, &settings->dry_run},
		{OPTION_DUE, &settings->due},
		{OPTION_FORCE_INDEX_CLEANUP, &settings->force_index_cleanup},
		{OPTION_GIVE_WAY, &settings->give_way},
		{OPTION_MISSING_STATS_ONLY, &settings->missing_stats_only},
		{OPTION_NO_INDEX_CLEANUP, &settings->no_index_cleanup},
		{OPTION_NO_PROCESS_MAIN, &settings->no_process_main},
		{OPTION_NO_PROCESS_TOAST, &settings->no_process_toast},
		{OPTION_NO_TRUNCATE, &settings->no_truncate},
		{OPTION_SKIP_LOCKED, &settings->skip_locked},
		{OPTION_SKIP_STANDBY, &settings->skip_standby},
		{OPTION_THIS_NODE, &settings->this_node},
	};

	for (int i = 0; i < lengthof(switches); i++)
	{
		if (switches[i].option == option)
		{
			*switches[i].field = true;
			return true;
		}
	}
	return false;
}

static void
accept_option(void *argument, int option, const char *name, const char *value)
{
	VacuumSettings *settings = argument;

	if (set_switch(settings, option))
		return;

	if (option == 't')
		add_names(&settings->tables, name, value, true);
	else if (option == 'n' || option == 'N')
		add_names(option == 'n' ? &settings->schemas : &settings->excluded_schemas, name, value,
				  false);
	else if (option == OPTION_EXCLUDE_TABLE)
		add_patterns(&settings->excluded_tables, name, value, PATTERN_TABLE);
	else if (option == OPTION_EXCLUDE_DATABASE)
		add_patterns(&settings->excluded_databases, name, value, PATTERN_DATABASE);
	else if (option == 'j')
		settings->jobs = parse_number(name, value, 1, MAX_JOBS);
	else if (option == 'P')
		settings->workers = parse_number(name, value, 0, MAX_WORKERS);
	else if (option == OPTION_MIN_XID_AGE)
		settings->min_xid_age = parse_number(name, value, 1, PG_INT32_MAX);
	else if (option == OPTION_MIN_MXID_AGE)
		settings->min_mxid_age = parse_number(name, value, 1, PG_INT32_MAX);
	else if (option == OPTION_MAX_WAL_RATE)
		settings->limits.wal_rate = parse_wal_rate(name, value);
	else if (option == OPTION_MAX_SLOWDOWN)
		settings->limits.slowdown = parse_slowdown(name, value);
	else if (option == OPTION_FORMAT)
		settings->prints_json = parse_choice(name, value, "text|json") == 1;
	else if (option == OPTION_ORDER)
		settings->order = parse_choice(name, value, "urgent|size");
	else if (option == OPTION_BUFFER_USAGE_LIMIT)
		settings->buffer_usage_limit = parse_ring_size(name, value);
	else if (option == OPTION_MAINTENANCE_DB)
		settings->maintenance_database = value;
	else if ((settings->time_limit = parse_duration(name, value)) == 0)
		usage_error("--time-limit must be more than zero");
}

static void
forbid(bool both_given, const char *one, const char *other)
{
	if (both_given)
		usage_error(format("%s cannot be used with %s", one, other));
}

/* Rejects at once the combinations that the server would refuse for every table. */
static void
check_combinations(const VacuumSettings *s)
{
	forbid(s->all_databases && s->common.dbname != NULL, "--all",
		   "a database name; use --maintenance-db");
	forbid(s->tables.count > 0 && s->schemas.count + s->excluded_schemas.count > 0, "--table",
		   "--schema or --exclude-schema");
	forbid(s->force_index_cleanup && s->no_index_cleanup, "--force-index-cleanup",
		   "--no-index-cleanup");
	forbid(s->skip_locked && s->cancel_autovacuum, "--skip-locked", "--cancel-autovacuum");
	forbid(s->analyze_only &&
			   (s->full || s->freeze || s->disable_page_skipping || s->force_index_cleanup ||
				s->no_index_cleanup || s->no_process_main || s->no_process_toast ||
				s->no_truncate || s->workers != UNKNOWN),
		   s->analyze_in_stages ? "--analyze-in-stages" : "--analyze-only",
		   "options that only VACUUM has");
	forbid(s->full && s->give_way, "--full", "--give-way");
	forbid(s->full && has_limits(s->limits), "--full", "--max-wal-rate or --max-slowdown");
	forbid(s->full && s->workers > 0, "--full", "--parallel");
	forbid(s->full && s->disable_page_skipping, "--full", "--disable-page-skipping");
	forbid(s->full && s->no_process_toast, "--full", "--no-process-toast");
	forbid(s->full && !s->analyze && s->buffer_usage_limit != NULL, "--full",
		   "--buffer-usage-limit");

	if (s->missing_stats_only && !s->analyze_only)
		usage_error("--missing-stats-only needs --analyze-only or --analyze-in-stages");
	for (int i = 0; i < s->tables.count; i++)
		if (s->tables.items[i].columns.count > 0 && !wants_analysis(s))
			usage_error("a list of columns needs --analyze or --analyze-only");
}

void
read_vacuum_settings(int argc, char **argv, VacuumSettings *settings)
{
	const CommandLine command = {help, "afFj:n:N:P:qt:vzZ", options, accept_option};

	*settings = (VacuumSettings){.jobs = 1, .workers = UNKNOWN};
	parse_command_line(argc, argv, &command, &settings->common, settings);
	settings->analyze_only |= settings->analyze_in_stages;
	settings->quiet |= settings->prints_json;
	check_combinations(settings);
	check_connection_string(settings->maintenance_database);
	if (settings->all_databases)
		settings->common.dbname = settings->maintenance_database;
	else if (settings->maintenance_database != NULL &&
			 (settings->common.dbname == NULL || !has_wildcards(settings->common.dbname)))
		pg_log_warning("--maintenance-db has no effect without --all");
}

bool
wants_forecast(const VacuumSettings *settings)
{
	return settings->dry_run && !settings->analyze_only && !settings->full;
}

bool
has_many_databases(const VacuumSettings *settings)
{
	return settings->all_databases || settings->database_pattern != NULL;
}

bool
wants_analysis(const VacuumSettings *settings)
{
	return settings->analyze || settings->analyze_only;
}

/* A VACUUM that is run is always VERBOSE, since our summary is made of its reports. */
const char *
statement_options(const VacuumSettings *settings, const Server *server, bool analyze_only)
{
	const char *limit = settings->buffer_usage_limit;
	const struct
	{
		bool wanted;
		bool suits_analyze;
		const char *text;
	} choices[] = {
		{settings->full, false, "FULL"},
		{settings->freeze, false, "FREEZE"},
		{settings->analyze, false, "ANALYZE"},
		{settings->disable_page_skipping, false, "DISABLE_PAGE_SKIPPING"},
		{settings->force_index_cleanup, false, "INDEX_CLEANUP true"},
		{settings->no_index_cleanup, false, "INDEX_CLEANUP false"},
		{settings->no_process_main, false, "PROCESS_MAIN false"},
		{settings->no_process_toast, false, "PROCESS_TOAST false"},
		{settings->no_truncate, false, "TRUNCATE false"},
		{server->features.skip_database_stats, false, "SKIP_DATABASE_STATS"},
		{settings->skip_locked, true, "SKIP_LOCKED"},
		{settings->verbose || (!analyze_only && !settings->dry_run), true, "VERBOSE"},
		{limit != NULL, true, format("BUFFER_USAGE_LIMIT %s", sql_literal(limit ? limit : ""))},
	};
	PQExpBuffer out = scratch_buffer();

	for (int i = 0; i < lengthof(choices); i++)
		if (choices[i].wanted && (choices[i].suits_analyze || !analyze_only))
			appendPQExpBuffer(out, "%s%s", out->len > 0 ? ", " : "", choices[i].text);
	return out->data;
}
