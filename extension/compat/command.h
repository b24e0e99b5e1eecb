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
typedef VacuumParams CompatVacuumParams;
typedef JumbleState CompatJumbleState;

/* Where the server keeps the check function of a setting that is a string. */
static inline GucStringCheckHook *
compat_string_check_hook(const char *name)
{
	struct config_generic *setting = get_config_handle(name);

	Assert(setting != NULL && setting->vartype == PGC_STRING);
	return &((struct config_string *) setting)->check_hook;
}

/* The server's vacuum() then logs no ANALYZE.  This takes parameters that ask for nothing else. */
static inline void
compat_silence_analyze(VacuumParams *params)
{
	Assert(!(params->options & VACOPT_VACUUM));
	params->log_min_duration = -1;
}

/* Fills in what the server's vacuum() expects from its caller and the engine looks up itself. */
static inline void
compat_complete_stock_params(VacuumParams *params)
{
#if PG_VERSION_NUM >= 180000
	params->max_eager_freeze_failure_rate = vacuum_max_eager_freeze_failure_rate;
#endif
}

#endif
