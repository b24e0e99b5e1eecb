/*
 * options.h
 *	  The command line that status, vacuum and rescue share.
 */
#ifndef UPKEEP_CLIENT_OPTIONS_H
#define UPKEEP_CLIENT_OPTIONS_H

#include "getopt_long.h"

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

	/* Is called for each of the command's own options, with its name, as in "--jobs", and value. */
	void (*accept)(void *settings, int option, const char *name, const char *value);
} CommandLine;

/* All of these exit on bad input, with a cause and a hint. */
extern void parse_command_line(int argc, char **argv, const CommandLine *command,
							   CommonOptions *common, void *settings);
extern void check_connection_string(const char *dbname);

extern bool is_connection_string(const char *dbname);

/* Returns a command line for this server, without any password.  The database may be NULL. */
extern const char *suggest_command(const CommonOptions *common, const char *command,
								   const char *database);

#endif
