/*
 * pace_probe.c
 *	  Feeds traces to the rule that sets the pace, from SQL.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"

#include "numbers.h"
#include "throttle/pace.c" /* NOLINT(bugprone-suspicious-include) */

/* (a history or '', [seconds, processor seconds, commits, was a pause, busy]) gives the next. */
PG_FUNCTION_INFO_V1(probe_pace_observe);

/* (a history, [limit, vacuums, worked, overrun]) gives [share, reason, step, pause]. */
PG_FUNCTION_INFO_V1(probe_pace_decide);

static PaceHistory
history_in(const bytea *bytes)
{
	PaceHistory history = {0};

	memcpy(&history, VARDATA_ANY(bytes), Min(VARSIZE_ANY_EXHDR(bytes), sizeof(history)));
	return history;
}

Datum
probe_pace_observe(PG_FUNCTION_ARGS)
{
	PaceHistory history = history_in(PG_GETARG_BYTEA_PP(0));
	const double *n = numbers_in(PG_GETARG_DATUM(1), 5);

	pace_observe(&history, &(PaceInterval){{n[0], n[1], n[2]}, n[3] != 0, (int) n[4]});
	PG_RETURN_BYTEA_P(cstring_to_text_with_len((const char *) &history, sizeof(history)));
}

Datum
probe_pace_decide(PG_FUNCTION_ARGS)
{
	PaceHistory history = history_in(PG_GETARG_BYTEA_PP(0));
	const double *n = numbers_in(PG_GETARG_DATUM(1), 4);
	Pace pace = pace_decide(&history, n[0], (int) n[1]);

	return NUMBERS(pace.share, pace.reason,
				   pace.share < 1 ? pace_step_seconds(pace, n[3]) : INFINITY,
				   pace_pause_seconds(pace, n[2]));
}
