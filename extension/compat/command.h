/*
 * command.h
 *	  What the VACUUM statement's code needs that differs between major versions.
 */
#ifndef UPKEEP_COMPAT_COMMAND_H
#define UPKEEP_COMPAT_COMMAND_H

#include "commands/vacuum.h"
#include "nodes/queryjumble.h"
#include "utils/guc_tables.h"

/* The arguments of a table access method's vacuum function, and of the hook after parsing. */
#if PG_VERSION_NUM >= 190000
typedef const VacuumParams CompatVacuumParams;
typedef const JumbleState CompatJumbleState;
#else
typedef VacuumParams CompatVacuumParams;
typedef JumbleState CompatJumbleState;
#endif

/* Where the server keeps the check function of a setting that is a string. */
static inline GucStringCheckHook *
compat_string_check_hook(const char *name)
{
	struct config_generic *setting = get_config_handle(name);

	Assert(setting != NULL && setting->vartype == PGC_STRING);
#if PG_VERSION_NUM >= 190000
	return &setting->_string.check_hook;
#else
	return &((struct config_string *) setting)->check_hook;
#endif
}

/* The server's vacuum() then logs no ANALYZE.  This takes parameters that ask for nothing else. */
static inline void
compat_silence_analyze(VacuumParams *params)
{
	Assert(!(params->options & VACOPT_VACUUM));
#if PG_VERSION_NUM >= 190000
	params->log_analyze_min_duration = -1;
#else
	params->log_min_duration = -1;
#endif
}

/* Fills in what the server's vacuum() expects from its caller and the engine looks up itself. */
static inline void
compat_complete_stock_params(VacuumParams *params)
{
#if PG_VERSION_NUM >= 180000
	params->max_eager_freeze_failure_rate = vacuum_max_eager_freeze_failure_rate;
#endif
#if PG_VERSION_NUM >= 190000
	params->log_analyze_min_duration = params->log_vacuum_min_duration;
#endif
}

#endif
