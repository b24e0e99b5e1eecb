/*
 * hours_probe.c
 *	  Asks the parser of hours from SQL, about any time of the week.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"

#include "scheduler/hours.c" /* NOLINT(bugprone-suspicious-include) */

/* (list, minute of the week) gives NULL if the list is invalid. */
PG_FUNCTION_INFO_V1(probe_hours);

Datum
probe_hours(PG_FUNCTION_ARGS)
{
	const char *list = text_to_cstring(PG_GETARG_TEXT_PP(0));

	if (hours_expected(list) != NULL)
		PG_RETURN_NULL();
	PG_RETURN_BOOL(hours_contain(list, PG_GETARG_INT32(1)));
}
