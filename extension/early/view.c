/*
 * view.c
 *	  What SQL sees of early passes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/pg_lsn.h"

#include "early/shared.h"

#define COLUMNS_BEFORE_COUNTERS 4
#define COLUMNS (COLUMNS_BEFORE_COUNTERS + EARLY_COUNTERS)

static const struct
{
	const char *name;
	const char *reason;
} states[] = {
	[EARLY_NOT_STARTED] = {"off", "they start when recovery has ended"},
	[EARLY_NOT_PRELOADED] = {"off", "pg_upkeep is not in \"shared_preload_libraries\""},
	[EARLY_TURNED_OFF] = {"off", "\"pg_upkeep.early_vacuum\" is off"},
	[EARLY_NOT_ASKED_FOR] =
		{"off", "\"pg_upkeep.early_vacuum\" is auto, and \"pg_upkeep.scheduler\" is not all"},
	[EARLY_BAD_SETTINGS] = {"held back", "a setting of the scheduler is invalid"},
	[EARLY_PAUSED] = {"paused", "it is within \"pg_upkeep.scheduler_pause_hours\""},
	[EARLY_HELD_BACK] = {"held back", "a standby is connected without \"hot_standby_feedback\""},
	[EARLY_ACTIVE] = {"active", NULL},
	[EARLY_LACKS_PROCESS] =
		{"active", "no background worker slot is free; \"max_worker_processes\" is too low"},
	[EARLY_LACKS_MEMORY] =
		{"active", "the list of changed pages has filled its memory until the next checkpoint"},
};

PG_FUNCTION_INFO_V1(upkeep_early_vacuum_status);

Datum
upkeep_early_vacuum_status(PG_FUNCTION_ARGS)
{
	EarlyStatus status = shared_status();
	const char *reason = states[status.state].reason;
	Datum values[COLUMNS];
	bool nulls[COLUMNS] = {false, reason == NULL, status.worker == 0,
						   XLogRecPtrIsInvalid(status.read_up_to)};
	TupleDesc descriptor;

	if (get_call_result_type(fcinfo, NULL, &descriptor) != TYPEFUNC_COMPOSITE ||
		descriptor->natts > COLUMNS)
		elog(ERROR, "the definition of upkeep.early_vacuum does not match the library");

	values[0] = CStringGetTextDatum(states[status.state].name);
	values[1] = CStringGetTextDatum(reason != NULL ? reason : "");
	values[2] = Int32GetDatum(status.worker);
	values[3] = LSNGetDatum(status.read_up_to);
	for (int i = 0; i < EARLY_COUNTERS; i++)
		values[COLUMNS_BEFORE_COUNTERS + i] = Int64GetDatum(status.counts.of[i]);
	values[COLUMNS_BEFORE_COUNTERS + EARLY_MICROSECONDS] =
		Float8GetDatum((double) status.counts.of[EARLY_MICROSECONDS] / 1000);
	return HeapTupleGetDatum(heap_form_tuple(descriptor, values, nulls));
}
