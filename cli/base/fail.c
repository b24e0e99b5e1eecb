/*
 * fail.c
 *	  Ends the program with an error.
 *
 * restore-wal does not use this file, as the server would take exit code 1 for the
 * end of the archive.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/fail.h"

static const char *command_name;

void
fail(const char *cause, const char *hint)
{
	pg_log_error("%s", cause);
	if (hint != NULL)
		pg_log_error_hint("%s", hint);
	exit(EXIT_FAILED);
}

void
usage_error(const char *cause)
{
	Assert(command_name != NULL);
	fail(cause, psprintf("Try \"pg_upkeep %s --help\" for more information.", command_name));
}

void
name_command(const char *name)
{
	command_name = name;
}

/* The message is the same as pg_malloc's, so that all lack of memory reads alike. */
void
out_of_memory(void)
{
	fputs("out of memory\n", stderr);
	exit(EXIT_FAILED);
}
