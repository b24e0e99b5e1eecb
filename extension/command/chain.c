/*
 * chain.c
 *	  Our place among the hooks that other extensions have on utility statements.
 *
 * Each hook knows only the next, so what lies below that has to be inferred
 * from the libraries that were loaded earlier.  The answer errs towards
 * BELOW_UNKNOWN, which costs some speed and is always right.
 */
#include "postgres.h"

#include "fmgr.h"

#include "command/chain.h"
#include "library.h"

/* These libraries have no utility hook, or one that ignores the options of a VACUUM. */
static const char *const observers[] = {"auto_explain", "pg_stat_statements", "pgaudit", "plpgsql"};

static ProcessUtility_hook_type next_hook;
static ProcessUtility_hook_type own_top_hook;
static Below below;

static bool
is_observer(const char *path)
{
	const char *separator = last_dir_separator(path);
	const char *file = separator != NULL ? separator + 1 : path;

	for (size_t i = 0; i < lengthof(observers); i++)
	{
		size_t length = strlen(observers[i]);

		if (strncmp(file, observers[i], length) == 0 && strcmp(file + length, DLSUFFIX) == 0)
			return true;
	}
	return false;
}

/*
 * The server lists its libraries in the order of loading.  Only the next hook's
 * library and the earlier ones can have hooks below ours, so all of those must be
 * observers.
 */
static Below
look_below(void)
{
	Size size = EstimateLibraryStateSpace();
	char *paths;
	const char *next_library;
	Below found = BELOW_UNKNOWN;

	if (next_hook == NULL)
		return BELOW_NOTHING;

	next_library = library_path_of((const void *) next_hook);
	paths = palloc(size);
	SerializeLibraryState(size, paths);
	for (const char *path = paths; *path != '\0' && is_observer(path); path += strlen(path) + 1)
	{
		if (strcmp(path, next_library) == 0)
			found = BELOW_OBSERVERS;
	}
	pfree(paths);
	return found;
}

void
chain_join(ProcessUtility_hook_type hook)
{
	next_hook = ProcessUtility_hook;
	below = look_below();
	ProcessUtility_hook = hook;
}

void
chain_joined(void)
{
	Assert(ProcessUtility_hook != NULL);
	own_top_hook = ProcessUtility_hook;
}

Below
chain_below(void)
{
	return below;
}

bool
chain_is_shared(void)
{
	return next_hook != NULL || ProcessUtility_hook != own_top_hook;
}

void
chain_pass_on(const UtilityCall *call)
{
	ProcessUtility_hook_type next = next_hook != NULL ? next_hook : standard_ProcessUtility;

	next(call->planned, call->text, call->read_only_tree, call->context, call->parameters,
		 call->environment, call->destination, call->completion);
}
