/*
 * main.c
 *	  Chooses the command that the first argument names.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "commands.h"

/*
 * A mistyped command may stand in restore_command, where the server would take
 * 1 to 125 for the end of the archive.  This is the shell's "command not found".
 */
#define EXIT_UNKNOWN_COMMAND 127

static const struct
{
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{"status", status_main, "show wraparound danger, bloat and what is in the way"},
	{"vacuum", vacuum_main, "vacuum tables, the most urgent first"},
	{"rescue", rescue_main, "bring writes back to a server at the wraparound limit"},
	{"restore-wal", restore_wal_main, "fetch WAL ahead of recovery, as restore_command"},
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

int
main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : NULL;

	pg_logging_init(argv[0]);

	if (name == NULL)
		pg_log_error("no command given");
	else if (strcmp(name, "--help") == 0 || strcmp(name, "-?") == 0)
	{
		print_help();
		return 0;
	}
	else if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0)
	{
		puts("pg_upkeep " UPKEEP_VERSION " (PostgreSQL " PG_VERSION ")");
		return 0;
	}
	else
	{
		for (size_t i = 0; i < lengthof(commands); i++)
			if (pg_strcasecmp(name, commands[i].name) == 0)
				return commands[i].run(argc - 1, argv + 1);
		pg_log_error("unknown command \"%s\"", name);
	}

	pg_log_error_hint("Try \"pg_upkeep --help\" for more information.");
	return EXIT_UNKNOWN_COMMAND;
}
