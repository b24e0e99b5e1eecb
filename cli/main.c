/*
 * main.c
 *	  Chooses the command that the first argument names.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/output.h"
#include "base/scratch.h"
#include "base/version.h"
#include "rescue/rescue.h"
#include "restore_wal/restore_wal.h"
#include "status/status.h"
#include "vacuum/vacuum.h"

/*
 * A mistyped command may stand in restore_command, where the server takes an exit
 * code from 1 to 125 for the end of the archive.  So we use the shell's code for
 * "command not found".
 */
#define EXIT_UNKNOWN_COMMAND 127

typedef struct Command
{
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
	bool guards_its_exit; /* the server reads its exit code, and 1 would mislead it */
} Command;

static const Command commands[] = {
	{"status", status_main, "show wraparound danger, bloat and what is in the way", false},
	{"vacuum", vacuum_main, "vacuum tables, the most urgent first", false},
	{"rescue", rescue_main, "bring writes back to a server at the wraparound limit", false},
	{"restore-wal", restore_wal_main, "fetch WAL ahead of recovery, as restore_command", true},
};

static void
print_help(void)
{
	printf("pg_upkeep speeds up the maintenance of a PostgreSQL server.\n\n"
		   "Usage:\n  pg_upkeep COMMAND [OPTION]...\n\nCommands:\n");
	for (size_t i = 0; i < lengthof(commands); i++)
		printf("  %-13s %s\n", commands[i].name, commands[i].summary);
	printf("\nOptions:\n"
		   "  -V, --version  output version information, then exit\n"
		   "  -?, --help     show this help, then exit\n\n"
		   "\"pg_upkeep COMMAND --help\" shows the options of a command.\n");
}

static const Command *
find_command(const char *name)
{
	for (size_t i = 0; i < lengthof(commands) && name != NULL; i++)
		if (pg_strcasecmp(name, commands[i].name) == 0)
			return &commands[i];
	return NULL;
}

static bool
is_option(const char *argument, const char *letter, const char *word)
{
	return argument != NULL && (strcmp(argument, letter) == 0 || strcmp(argument, word) == 0);
}

/*
 * In a command line such as "-V restore-wal %f %p", printing the version would exit
 * with 0 and deliver no file.  The server would take that for the end of the
 * archive too.
 */
static bool
precedes_guarded_command(int argc, char **argv)
{
	const Command *command = argc > 3 ? find_command(argv[2]) : NULL;

	return command != NULL && command->guards_its_exit;
}

int
main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : NULL;
	const Command *command = find_command(name);
	bool is_misplaced = precedes_guarded_command(argc, argv);
	bool wants_help = is_option(name, "-?", "--help") && !is_misplaced;
	bool wants_version = is_option(name, "-V", "--version") && !is_misplaced;

	fill_standard_descriptors();
	if (wants_help || wants_version || (command != NULL && !command->guards_its_exit))
	{
		/*
		 * pg_logging_init aborts if there is no memory at all.  This allocation
		 * fails cleanly first.
		 */
		scratch_zeroed(1);
		check_output_at_exit();
	}
	pg_logging_init(argv[0]);

	if (command != NULL)
		return command->run(argc - 1, argv + 1);
	if (wants_help)
		print_help();
	if (wants_version)
		puts(VERSION_LINE);
	if (wants_help || wants_version)
		return 0;

	if (name == NULL)
		pg_log_error("no command given");
	else
		pg_log_error("unknown command \"%s\"", name);
	pg_log_error_hint("Try \"pg_upkeep --help\" for more information.");
	return EXIT_UNKNOWN_COMMAND;
}
