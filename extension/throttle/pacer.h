/*
 * pacer.h
 *	  Makes the processes of a vacuum work and pause together, at the pace that pace.c decides.
 */
#ifndef UPKEEP_PACER_H
#define UPKEEP_PACER_H

#include "throttle/foreground.h"
#include "throttle/gauge.h"

/* What passes from one table to the next.  Times are microseconds of the monotonic clock. */
typedef struct PacerMemory
{
	PaceHistory history;
	Foreground foreground;
	double worked_seconds;	/* in this step */
	double overrun_seconds; /* by which steps have lately outlasted their plan */
	int64 left_at;			/* when the last table ended */
} PacerMemory;

/* How one table, or one statement of stock's, was paced. */
typedef struct PaceSummary
{
	double seconds;
	double paused_seconds[PACE_REASON_COUNT];
	PaceReason last_reason;
} PaceSummary;

/* What the processes of one vacuum share. */
typedef struct PacerShared
{
	double limit; /* 0 if there is none, and then the rest is not set */
	PaceGauge *gauge;
	int64 began_at;
	pg_atomic_uint64 next_look; /* 0 once the step is over */
	pg_atomic_uint32 flushers;	/* the processes that are flushing the step's WAL */

	pg_atomic_flag is_taken; /* protects the rest */
	Pace pace;
	uint32 step;
	double planned_seconds;
	int64 resume_at;
	PaceSummary summary;
	PacerMemory memory;
} PacerShared;

/* One process's part. */
typedef struct Pacer
{
	PacerShared *shared; /* NULL if it is not paced */
	uint32 stopped_in_step;
} Pacer;

/*
 * From the next table on, this process and its parallel workers keep their pace and its reason
 * in the gauge, which must be in the server's main shared memory.  NULL ends that.  The gauge
 * keeps its last reading between tables.
 */
extern void pacer_use_gauge(PaceGauge *gauge);

/* For the leader, before each table and after each that it completes.  The first reads the setting.
 */
extern void pacer_recall(PacerShared *shared);
extern PaceSummary pacer_remember(PacerShared *shared);

extern Pacer pacer_attach(PacerShared *shared);

/* The failsafe has fired.  All of the following are safe in a signal handler. */
extern void pacer_lift(Pacer *pacer);

/* Microseconds until the process should ask again, or 0 if it should stop now. */
extern int64 pacer_time_to_work(Pacer *pacer);

/* Says that it has stopped.  Returns the microseconds to sleep before asking again, or 0 to go on.
 */
extern int64 pacer_time_to_pause(Pacer *pacer);
extern bool pacer_has_stopped(const Pacer *pacer);

/* Whether it is pausing for sessions that use the disk.  The answer may be a moment old. */
extern bool pacer_spares_disk(const Pacer *pacer);

/* The two together, for a process that holds no buffer lock.  Not for a signal handler. */
extern long pacer_pause(Pacer *pacer, uint32 *wait_event);

extern double pacer_paused_seconds(const PaceSummary *summary);

/* The line for VERBOSE. */
extern char *pacer_describe(const PaceSummary *summary);

#endif
