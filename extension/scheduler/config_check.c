/*
 * config_check.c
 *	  Finds out whether the scheduler's settings are what the administrator wrote.
 *
 * The server logs a bad line of the configuration and carries on, with the
 * default or the previous value.  Acting on those could mean vacuuming the very
 * table that the line was meant to protect.  The server keeps no record of such
 * lines, so the launcher reads the files again after the server has.
 */
#include "postgres.h"

#include "common/string.h"
#include "lib/stringinfo.h"
#include "storage/fd.h"
#include "utils/conffiles.h"
#include "utils/guc.h"

#include "scheduler/config_check.h"
#include "scheduler/settings.h"
#include "scheduler/state.h"

#define PREFIX "pg_upkeep."

/*
 * Returns whether the files could be parsed.  Errors are reported at level LOG,
 * because at a debugging level the parser gives up after the first one.
 */
static bool
read_files(ConfigVariable **lines)
{
	ConfigVariable *tail = NULL;
	bool main_file =
		ParseConfigFile(ConfigFileName, true, NULL, 0, CONF_FILE_START_DEPTH, LOG, lines, &tail);
	bool automatic_file = ParseConfigFile(PG_AUTOCONF_FILENAME, false, NULL, 0,
										  CONF_FILE_START_DEPTH, LOG, lines, &tail);

	return main_file && automatic_file;
}

static const ConfigVariable *
last_line_for(const ConfigVariable *lines, const char *name)
{
	const ConfigVariable *last = NULL;

	for (const ConfigVariable *line = lines; line != NULL; line = line->next)
	{
		if (line->name != NULL && pg_strcasecmp(line->name, name) == 0)
			last = line;
	}
	return last;
}

static bool
starts_with(const char *text, const char *start)
{
	return pg_strncasecmp(text, start, strlen(start)) == 0;
}

/*
 * Whether the name is that of one of the scheduler's settings, or a likely slip
 * for one, such as a wrong ending or a part of the prefix left out.
 */
static bool
is_ours(const char *name)
{
	static const char *const starts[] = {
		PREFIX "scheduler", PREFIX "include",	 PREFIX "exclude",
		"upkeep.scheduler", "scheduler_include", "scheduler_exclude",
	};

	for (size_t i = 0; i < lengthof(starts); i++)
		if (starts_with(name, starts[i]))
			return true;
	return false;
}

static bool
is_known(const char *name)
{
	return GetConfigOption(name, true, false) != NULL;
}

/* For a line with a syntax error the parser keeps only the place, so we read the line again. */
static bool
broken_line_is_ours(const ConfigVariable *line)
{
	FILE *file = line->filename != NULL ? AllocateFile(line->filename, "r") : NULL;
	StringInfoData text;

	if (file == NULL)
		return false;

	initStringInfo(&text);
	for (int number = 0; number < line->sourceline; number++)
		(void) pg_get_line_buf(file, &text);
	FreeFile(file);
	return is_ours(text.data + strspn(text.data, " \t"));
}

static char *
check_line(const ConfigVariable *line)
{
	if (line->name == NULL)
		return broken_line_is_ours(line) ? pstrdup(line->errmsg) : NULL;
	if (!is_ours(line->name) || last_line_for(line, line->name) != line)
		return NULL;

	if (!starts_with(line->name, PREFIX) || !is_known(line->name))
		return psprintf("unrecognized configuration parameter \"%s\"", line->name);
	if (set_config_option(line->name, line->value, PGC_SIGHUP, PGC_S_FILE, GUC_ACTION_SET, false,
						  DEBUG3, false) == 0)
		return psprintf("invalid value for parameter \"%s\": \"%s\"", line->name, line->value);
	return NULL;
}

/* After an error the server applies nothing from the files, so a changed list is not in effect. */
static char *
check_for_lost_edit(const ConfigVariable *lines, const char *name, const char *value)
{
	const ConfigVariable *line = last_line_for(lines, name);

	if (line == NULL || strcmp(line->value, value) == 0)
		return NULL;
	return psprintf("the new value of \"%s\" is not in effect, because the configuration file "
					"contains errors",
					name);
}

char *
config_check(void)
{
	char *problem = settings_check_lists();
	ConfigVariable *lines = NULL;
	bool applied;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	if (problem != NULL)
		return problem;

	applied = read_files(&lines);
	for (const ConfigVariable *line = lines; line != NULL; line = line->next)
	{
		problem = check_line(line);
		if (problem != NULL)
			return psprintf("%s in file \"%s\" line %d", problem, line->filename, line->sourceline);

		/* The server puts up with an unknown name only if that has a prefix. */
		if (line->name != NULL && strchr(line->name, '.') == NULL && !is_known(line->name))
			applied = false;
	}
	if (applied)
		return NULL;

	problem = check_for_lost_edit(lines, SCHEDULER_INCLUDE, scheduler_include);
	return problem != NULL ? problem :
							 check_for_lost_edit(lines, SCHEDULER_EXCLUDE, scheduler_exclude);
}
