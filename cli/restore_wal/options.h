/*
 * options.h
 *	  The command line of restore-wal.
 */
#ifndef UPKEEP_RESTORE_OPTIONS_H
#define UPKEEP_RESTORE_OPTIONS_H

#define RESTORE_EXIT_ABSENT 1

/* This exit code stops the server.  It is above 125, and is not the shell's code for any signal. */
#define RESTORE_EXIT_FATAL 200

#define RESTORE_LAST_ABSENT_CODE 125

typedef struct RestoreOptions
{
	const char *file;
	const char *path;
	const char *command;
	int jobs;
	int64 spool_bytes;
	int timeout_ms; /* 0 is no limit */
	int retries;
	bool means_absent[RESTORE_LAST_ABSENT_CODE + 1];
} RestoreOptions;

/* Exits after --help and on a mistake. */
extern void restore_parse_options(int argc, char **argv, RestoreOptions *options);

/* Whether no shell, however deeply nested or quoted, gives any of the text a meaning. */
extern bool restore_is_plain_word(const char *text);

#endif
