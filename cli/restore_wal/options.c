/*
 * options.c
 *	  The command line of restore-wal.
 */
#include "postgres_fe.h"

#include <ctype.h>
#include <math.h>

#include "common/logging.h"
#include "getopt_long.h"

#include "base/quantity.h"
#include "base/version.h"
#include "options.h"
#include "process.h"

#define MEGABYTE ((int64) 1024 * 1024)
#define PLAIN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-/"
#define LIST_SPACES " \t\r\n"

/* These leave room in a path buffer for what we add. */
#define RESTORE_MAX_NAME_LENGTH 64
#define RESTORE_MAX_PATH_LENGTH (MAXPGPATH - 64)

#define DEFAULT_JOBS 8
#define DEFAULT_SPOOL_MEGABYTES 256
#define DEFAULT_TIMEOUT_SECONDS 300
#define DEFAULT_RETRIES 5

#define MAX_JOBS 256
#define MAX_SPOOL_MEGABYTES (1024 * 1024)
#define MAX_TIMEOUT_SECONDS (7 * 24 * 60 * 60)
#define MAX_RETRIES 10000

enum
{
	OPTION_ABSENT_EXIT_CODES = 1,
	OPTION_RETRIES,
	OPTION_SPOOL_SIZE,
	OPTION_TIMEOUT
};

static const struct option long_options[] = {
	{"absent-exit-codes", required_argument, NULL, OPTION_ABSENT_EXIT_CODES},
	{"jobs", required_argument, NULL, 'j'},
	{"retries", required_argument, NULL, OPTION_RETRIES},
	{"spool-size", required_argument, NULL, OPTION_SPOOL_SIZE},
	{"timeout", required_argument, NULL, OPTION_TIMEOUT},
	{"verbose", no_argument, NULL, 'v'},
	{NULL, 0, NULL, 0},
};

/* clang-format off */
static const char help[] =
	"pg_upkeep restore-wal fetches archived WAL ahead of recovery, and validates it.\n\n"
	"Usage:\n  pg_upkeep restore-wal [OPTION]... FILE PATH COMMAND\n\n"
	"COMMAND is your restore command, quoted, with each % doubled in postgresql.conf:\n"
	"  restore_command = 'pg_upkeep restore-wal %f %p \"cp /archive/%%f %%p\"'\n\n"
	"Options:\n"
	"      --absent-exit-codes=LIST  exit codes by which COMMAND says that the archive\n"
	"                                has no such file, as in 74 or 1,3-5 (default: 1-125)\n"
	"  -j, --jobs=NUM                fetch this many segments ahead at once (default: "
		CppAsString2(DEFAULT_JOBS) ")\n"
	"      --retries=NUM             repeat a failed fetch this often (default: "
		CppAsString2(DEFAULT_RETRIES) ")\n"
	"      --spool-size=SIZE         keep at most this much WAL ahead (default: "
		CppAsString2(DEFAULT_SPOOL_MEGABYTES) "MB)\n"
	"      --timeout=TIME            end a fetch after this long, 0 for never (default: "
		CppAsString2(DEFAULT_TIMEOUT_SECONDS) "s)\n"
	"  -v, --verbose                 say where each file came from\n"
	"  -V, --version                 output version information, then exit\n"
	"  -?, --help                    show this help, then exit\n\n"
	"Exit codes: 0 restored, " CppAsString2(RESTORE_EXIT_ABSENT) " absent, "
		CppAsString2(RESTORE_EXIT_FATAL) " failed (which stops the server).\n";
/* clang-format on */

static void
handle_help_and_version(const char *argument)
{
	if (strcmp(argument, "--help") == 0 || strcmp(argument, "-?") == 0)
		fputs(help, stdout);
	else if (strcmp(argument, "--version") == 0 || strcmp(argument, "-V") == 0)
		puts(VERSION_LINE);
	else
		return;
	if (fflush(stdout) != 0 || ferror(stdout))
		pg_fatal("could not write to standard output: %m");
	restore_exit(0);
}

/* The following functions return NULL after storing the value, or else what is wrong with it. */

static const char *
read_exit_code(const char **cursor, long *code)
{
	char *end;

	*cursor += strspn(*cursor, LIST_SPACES);
	if (!isdigit((unsigned char) **cursor))
		return "an exit code is expected";
	*code = strtol(*cursor, &end, 10);
	*cursor = end + strspn(end, LIST_SPACES);
	return *code > RESTORE_LAST_ABSENT_CODE ? "a code above 125 always means a failure" : NULL;
}

static const char *
read_exit_codes(const char *list, bool *means_absent)
{
	memset(means_absent, 0, (RESTORE_LAST_ABSENT_CODE + 1) * sizeof(bool));
	do
	{
		long first = 0;
		const char *cause = read_exit_code(&list, &first);
		long last = first;

		if (cause == NULL && *list == '-')
		{
			list++;
			cause = read_exit_code(&list, &last);
		}
		if (cause != NULL)
			return cause;
		if (last < first)
			return "a range must begin with its lower code";
		if (*list != ',' && *list != '\0')
			return "codes and ranges are separated by commas, as in 1,3-5";
		for (long code = first; code <= last; code++)
			means_absent[code] = true;
		list += strspn(list, LIST_SPACES ",");
	} while (*list != '\0');
	return NULL;
}

static const char *
read_count(const char *text, int most, int *count)
{
	int64 number = 0;
	const char *cause = read_whole_number(text, &number);

	if (number > most)
		return psprintf("it must be in range 0..%d", most);
	*count = (int) number;
	return cause;
}

static const char *
read_spool_size(const char *text, int64 *bytes)
{
	const char *cause = read_size(text, MEGABYTE, bytes);

	if (cause == NULL && (*bytes == 0 || *bytes > MAX_SPOOL_MEGABYTES * MEGABYTE))
		return "it must be in range 1B..1TB, and a bare number counts megabytes";
	return cause;
}

static const char *
read_timeout(const char *text, int *milliseconds)
{
	double seconds = 0;
	const char *cause = read_duration(text, 1, &seconds);

	if (seconds > MAX_TIMEOUT_SECONDS)
		return "it must be in range 0..7d, and a bare number counts seconds";

	/* A tiny limit must not be rounded to none. */
	*milliseconds = seconds > 0 ? (int) Max(rint(seconds * 1000), 1) : 0;
	return cause;
}

static bool
is_valid(const char *option, const char *cause)
{
	if (cause != NULL)
		pg_log_error("invalid value \"%s\" for option %s: %s", optarg, option, cause);
	return cause == NULL;
}

static bool
parse_option(int option, RestoreOptions *options)
{
	switch (option)
	{
		case OPTION_ABSENT_EXIT_CODES:
			return is_valid("--absent-exit-codes", read_exit_codes(optarg, options->means_absent));
		case 'j':
			return is_valid("-j/--jobs", read_count(optarg, MAX_JOBS, &options->jobs));
		case OPTION_RETRIES:
			return is_valid("--retries", read_count(optarg, MAX_RETRIES, &options->retries));
		case OPTION_SPOOL_SIZE:
			return is_valid("--spool-size", read_spool_size(optarg, &options->spool_bytes));
		case OPTION_TIMEOUT:
			return is_valid("--timeout", read_timeout(optarg, &options->timeout_ms));
		case 'v':
			pg_logging_set_level(PG_LOG_DEBUG);
			return true;
		default:
			return false; /* getopt_long has complained. */
	}
}

bool
restore_is_plain_word(const char *text)
{
	return text[0] != '\0' && text[0] != '-' && text[strspn(text, PLAIN_CHARACTERS)] == '\0';
}

static bool
check_placeholders(const char *command)
{
	bool has_file = false;
	bool has_path = false;

	for (const char *percent = strchr(command, '%'); percent; percent = strchr(percent + 2, '%'))
	{
		if (percent[1] != 'f' && percent[1] != 'p' && percent[1] != '%')
		{
			pg_log_error("the command contains the unknown placeholder \"%.2s\"", percent);
			pg_log_error_hint(
				"In restore_command, write %%%%%%%% for a percent sign, and leave %%r single.");
			return false;
		}
		has_file |= percent[1] == 'f';
		has_path |= percent[1] == 'p';
	}
	if (has_file && has_path)
		return true;

	pg_log_error("the command lacks the placeholder %s: %s", has_file ? "%p" : "%f", command);
	pg_log_error_hint(
		"In restore_command, double the percent signs inside the quoted command: %%%%f and %%%%p.");
	return false;
}

static bool
parse_arguments(int count, char **arguments, RestoreOptions *options)
{
	if (count != 3)
	{
		pg_log_error("expected the three arguments FILE, PATH and COMMAND, but got %d", count);
		if (count > 3)
			pg_log_error_hint(
				"Put the whole command in quotes, and any option's value that has spaces.");
		return false;
	}
	options->file = arguments[0];
	options->path = arguments[1];
	options->command = arguments[2];

	if (!restore_is_plain_word(options->file) || strchr(options->file, '/') != NULL ||
		strlen(options->file) > RESTORE_MAX_NAME_LENGTH)
	{
		pg_log_error("\"%s\" is not the name of an archived file", options->file);
		return false;
	}
	if (options->path[0] == '\0' || strlen(options->path) > RESTORE_MAX_PATH_LENGTH)
	{
		pg_log_error("the path to restore to is empty or too long");
		return false;
	}
	return check_placeholders(options->command);
}

void
restore_parse_options(int argc, char **argv, RestoreOptions *options)
{
	bool valid = true;
	int option;

	if (argc == 2)
		handle_help_and_version(argv[1]);

	*options = (RestoreOptions){.jobs = DEFAULT_JOBS,
								.spool_bytes = DEFAULT_SPOOL_MEGABYTES * MEGABYTE,
								.timeout_ms = DEFAULT_TIMEOUT_SECONDS * 1000,
								.retries = DEFAULT_RETRIES};
	for (int code = 1; code <= RESTORE_LAST_ABSENT_CODE; code++)
		options->means_absent[code] = true;

	while (valid && (option = getopt_long(argc, argv, "j:v", long_options, NULL)) != -1)
		valid = parse_option(option, options);

	if (!valid || !parse_arguments(argc - optind, argv + optind, options))
	{
		pg_log_error_hint("Try \"pg_upkeep restore-wal --help\" for more information.");
		restore_exit(RESTORE_EXIT_FATAL);
	}
}
