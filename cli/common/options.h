/*
 * options.h
 *	  The command line that status, vacuum and rescue share.
 */
#ifndef UPKEEP_OPTIONS_H
#define UPKEEP_OPTIONS_H

#include "getopt_long.h"

#include "common/values.h"

/* As in pg_amcheck. */
#define EXIT_CLEAN 0
#define EXIT_FAILED 1
#define EXIT_FINDINGS 2

/* A command numbers its options that have no letter from here. */
#define FIRST_LONG_OPTION 300

typedef enum EngineChoice
{
	ENGINE_AUTO,
	ENGINE_ON,
	ENGINE_OFF
} EngineChoice;

typedef struct CommonOptions
{
	const char *dbname; /* may be a connection string, with a password */
	const char *host;
	const char *port;
	const char *user;
	bool never_prompt;
	bool always_prompt;
	bool echo;
	EngineChoice engine;
} CommonOptions;

typedef struct CommandLine
{
	const char *help;
	const char *letters;
	const struct option *options; /* ends with zeroes */

	/* Gets each of those options, its name as in "--jobs", and its value. */
	void (*accept)(void *settings, int option, const char *name, const char *value);
} CommandLine;

/* All of these exit on bad input, with a cause and a hint. */
extern void parse_command_line(int argc, char **argv, const CommandLine *command,
							   CommonOptions *common, void *settings);
extern void check_connection_string(const char *dbname);
extern void usage_error(const char *cause) __attribute__((noreturn));
extern void fail(const char *cause, const char *hint) __attribute__((noreturn));

/* A command line that reaches the same server, less any password.  database may be NULL. */
extern const char *suggest_command(const CommonOptions *common, const char *command,
								   const char *database);

#endif
