/*
 * forecast.c
 *	  Foresees the two events that end a page's cheap time: a checkpoint, and its eviction.
 *
 * A wrong forecast only leaves pages to a later vacuum.  A checkpoint that a
 * command or a backup asks for cannot be foreseen.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "postmaster/bgwriter.h"
#include "utils/timestamp.h"

#include "compat/buffers.h"
#include "early/forecast.h"

/* A cycle is closing in the last tenth of its time, or the last fifth of its WAL. */
#define CLOSING_TIME_SHARE 10
#define CLOSING_WAL_SHARE 5
#define CLOSING_MIN_MILLISECONDS 5000

/* We want this many turns in a cycle's WAL, and in one sweep over all buffers. */
#define TURNS_PER_CYCLE 64
#define TURNS_PER_SWEEP 8

static Forecast last;
static TimestampTz cycle_start;

/* The checkpointer keeps its rhythm also when it skips checkpoints on an idle server. */
static bool
time_is_closing(TimestampTz now)
{
	int64 length = (int64) CheckPointTimeout * 1000;
	int64 elapsed = Max(now - cycle_start, 0) / 1000 % length;

	return length - elapsed <= Max(length / CLOSING_TIME_SHARE, CLOSING_MIN_MILLISECONDS);
}

/* The server asks for a checkpoint when it has filled so many segments, counting the redo point's.
 */
static uint64
wal_per_cycle(XLogRecPtr redo)
{
	return (uint64) CheckPointSegments * wal_segment_size - redo % wal_segment_size;
}

/* How long a step of this size will take, if things go on as they did lately. */
static double
time_for(double step, double progress, long milliseconds)
{
	return progress > 0 ? step / progress * (double) milliseconds : FORECAST_LONGEST_NAP;
}

static long
choose_nap(const Forecast *now, XLogRecPtr inserted)
{
	static Forecast sample;
	static XLogRecPtr sample_inserted;
	long elapsed = TimestampDifferenceMilliseconds(sample.time, now->time);
	double for_wal;
	double for_sweep;

	if (elapsed < FORECAST_SHORTEST_NAP && now->time >= sample.time)
		return sample.nap;

	for_wal = time_for((double) wal_per_cycle(now->redo) / TURNS_PER_CYCLE,
					   (double) (inserted - sample_inserted), elapsed);
	for_sweep = time_for((double) NBuffers / TURNS_PER_SWEEP, now->sweep - sample.sweep, elapsed);
	sample = *now;
	sample_inserted = inserted;
	sample.nap =
		(long) Max(FORECAST_SHORTEST_NAP, Min(Min(for_wal, for_sweep), FORECAST_LONGEST_NAP));
	return sample.nap;
}

Forecast
forecast_make(void)
{
	Forecast now = {
		.time = GetCurrentTimestamp(), .redo = GetRedoRecPtr(), .sweep = compat_sweep_position()};
	XLogRecPtr inserted = GetXLogInsertRecPtr();
	uint64 allowance = wal_per_cycle(now.redo);

	/* A checkpoint is dated by the last turn before it, unless that was long ago. */
	if (cycle_start == 0)
		cycle_start = PgStartTime;
	else if (now.redo != last.redo &&
			 !TimestampDifferenceExceeds(last.time, now.time, CLOSING_MIN_MILLISECONDS))
		cycle_start = last.time;

	now.is_closing = time_is_closing(now.time) ||
					 inserted - now.redo >= allowance - allowance / CLOSING_WAL_SHARE;
	now.nap = choose_nap(&now, inserted);
	last = now;
	return now;
}

/* A page that was just used survives the sweep's first visit, and so at least one whole round. */
bool
forecast_is_leaving(const Forecast *now, uint32 sweep)
{
	return now->sweep - sweep >= (uint32) NBuffers / 2;
}
