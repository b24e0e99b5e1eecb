/*
 * patterns_probe.c
 *	  Asks the parser of name patterns from SQL, about tables that need not exist.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"

#include "scheduler/patterns.c" /* NOLINT(bugprone-suspicious-include) */

#define ARGUMENT(number) text_to_cstring(PG_GETARG_TEXT_PP(number))

/* (list, database, schema, table) gives NULL if the list is invalid. */
PG_FUNCTION_INFO_V1(probe_patterns);

Datum
probe_patterns(PG_FUNCTION_ARGS)
{
	if (!patterns_are_valid(ARGUMENT(0)))
		PG_RETURN_NULL();
	PG_RETURN_BOOL(patterns_match(ARGUMENT(0), ARGUMENT(1), ARGUMENT(2), ARGUMENT(3)));
}
