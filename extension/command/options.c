/*
 * options.c
 *	  The option list of a VACUUM statement.
 *
 * Nothing here rejects an option.  If one is unknown, out of range or in conflict
 * with another, the statement is left to the server, which raises the right error.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "miscadmin.h"
#include "postmaster/bgworker_internals.h"
#include "utils/guc.h"

#include "command/options.h"

static const struct
{
	const char *name;
	uint32 flag;
} switches[] = {
	{"analyze", VACOPT_ANALYZE},
	{"disable_page_skipping", VACOPT_DISABLE_PAGE_SKIPPING},
	{"freeze", VACOPT_FREEZE},
	{"full", VACOPT_FULL},
	{"only_database_stats", VACOPT_ONLY_DATABASE_STATS},
	{"process_main", VACOPT_PROCESS_MAIN},
	{"process_toast", VACOPT_PROCESS_TOAST},
	{"skip_database_stats", VACOPT_SKIP_DATABASE_STATS},
	{"skip_locked", VACOPT_SKIP_LOCKED},
	{"verbose", VACOPT_VERBOSE},
};

static bool
is_named(const DefElem *option, const char *name)
{
	return strcmp(option->defname, name) == 0;
}

static VacOptValue
on_or_off(DefElem *option)
{
	return defGetBoolean(option) ? VACOPTVALUE_ENABLED : VACOPTVALUE_DISABLED;
}

static bool
parse_ring_size(DefElem *option, int *kilobytes)
{
	return parse_int(defGetString(option), kilobytes, GUC_UNIT_KB, NULL) &&
		   (*kilobytes == 0 ||
			(*kilobytes >= MIN_BAS_VAC_RING_SIZE_KB && *kilobytes <= MAX_BAS_VAC_RING_SIZE_KB));
}

static bool
parse_workers(DefElem *option, int *workers)
{
	int count = option->arg != NULL ? defGetInt32(option) : -1;

	/* In VacuumParams, 0 is "choose" and -1 is "none". */
	*workers = count == 0 ? -1 : count;
	return count >= 0 && count <= MAX_PARALLEL_WORKER_LIMIT;
}

static bool
parse_option(DefElem *option, EngineOptions *engine)
{
	VacuumParams *params = &engine->params;

	for (size_t i = 0; i < lengthof(switches); i++)
	{
		if (!is_named(option, switches[i].name))
			continue;
		if (defGetBoolean(option))
			params->options |= switches[i].flag;
		else
			params->options &= ~switches[i].flag;
		return true;
	}

	if (is_named(option, "buffer_usage_limit"))
		return parse_ring_size(option, &engine->ring_kilobytes);
	if (is_named(option, "parallel"))
		return parse_workers(option, &params->nworkers);

	if (is_named(option, "truncate"))
		params->truncate = on_or_off(option);
	else if (!is_named(option, "index_cleanup"))
		return false;
	else if (option->arg == NULL || pg_strcasecmp(defGetString(option), "auto") == 0)
		params->index_cleanup = VACOPTVALUE_AUTO;
	else
		params->index_cleanup = on_or_off(option);
	return true;
}

static bool
has_column_list(const VacuumStmt *statement)
{
	foreach_node(VacuumRelation, target, statement->rels)
	{
		if (target->va_cols != NIL)
			return true;
	}
	return false;
}

bool
options_parse(const VacuumStmt *statement, EngineOptions *options)
{
	VacuumParams *params = &options->params;

	foreach_node(DefElem, option, statement->options)
	{
		if (!parse_option(option, options))
			return false;
	}

	if ((params->options & VACOPT_FULL) && (params->options & VACOPT_VERBOSE))
		ereport(INFO, errmsg("pg_upkeep: left to stock VACUUM, because FULL rewrites tables"));
	if (params->options & (VACOPT_FULL | VACOPT_ONLY_DATABASE_STATS))
		return false;
	if (!(params->options & VACOPT_ANALYZE) && has_column_list(statement))
		return false;

	if (params->options & VACOPT_FREEZE)
	{
		params->freeze_min_age = 0;
		params->freeze_table_age = 0;
		params->multixact_freeze_min_age = 0;
		params->multixact_freeze_table_age = 0;
	}
	return true;
}
