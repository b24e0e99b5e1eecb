/*
 * throttle.h
 *	  Tells each of a group of processes how long to pause, and under which wait event.
 */
#ifndef UPKEEP_THROTTLE_H
#define UPKEEP_THROTTLE_H

#include "throttle/brake.h"
#include "throttle/compression.h"
#include "throttle/cost.h"
#include "throttle/pacer.h"

typedef struct ThrottleShared
{
	CostShared budget;
	pg_atomic_uint32 sharers; /* the processes that are spending the budget */
	pg_atomic_uint32 is_lifted;
	pg_atomic_uint32 brake_pauses;
	int usual_flush_after; /* the session's backend_flush_after */
	BrakeShared brake;
	PacerShared pacer;
} ThrottleShared;

/* Where a process's throttle adds up what it has done. */
typedef struct ThrottleCounts
{
	int64 *paused_microseconds;
	int64 *compressed_images;
} ThrottleCounts;

/* One process's throttle.  Only the files of this folder touch its fields. */
typedef struct Throttle
{
	ThrottleShared *shared;
	Brake *brake; /* NULL if no limit on WAL applies */
	Pacer pacer;
	PaceSummary pace_summary; /* in the leader, after throttle_remember() */
	Compression compression;
	ThrottleCounts counts;
} Throttle;

extern void throttle_init_shared(ThrottleShared *shared);
extern void throttle_attach(Throttle *throttle, ThrottleShared *shared, ThrottleCounts counts);

/* The second must also run after an error, or the session's later reads would be charged. */
extern void throttle_begin(Throttle *throttle);
extern void throttle_end(void);

/* The cost budget is divided among the processes that have joined and not left. */
extern void throttle_set_budget(Throttle *throttle, CostBudget budget);
extern void throttle_join(Throttle *throttle);
extern void throttle_leave(Throttle *throttle);
extern void throttle_take_share(Throttle *throttle);

/* Ends every limit for good.  Each process calls this when it learns of the cause. */
extern void throttle_lift(Throttle *throttle);

/* After each page: sends WAL on its way, and decides whether to compress.  Any lock may be held. */
extern void throttle_tend_wal(Throttle *throttle, bool may_have_paused);

/* Says that the time since then was not spent waiting for WAL. */
extern void throttle_note_idle(Throttle *throttle);

/* Puts the session's wal_compression back, as it must be before workers copy the settings. */
extern void throttle_stop_compressing(Throttle *throttle);

/* Sleeps if the cost delay is due.  No buffer lock may be held. */
extern void throttle_pay_cost(Throttle *throttle);

/* Returns the milliseconds to sleep before asking again, or 0 to go on.  The second reports them.
 */
extern long throttle_pause(Throttle *throttle, uint32 *wait_event);
extern void throttle_note_pause(Throttle *throttle, uint32 wait_event, int64 microseconds);

/* At the end: charges whatever is left, however little, and then keeps the state for the next. */
extern void throttle_charge_rest(Throttle *throttle);
extern void throttle_remember(Throttle *throttle);

/* After that: the line on the pace for VERBOSE, or NULL if there was no limit. */
extern char *throttle_describe_pace(const Throttle *throttle);

/* Takes over the balance of a process that has gone, and whose WAL now counts as ours. */
extern void throttle_inherit(Throttle *throttle, int unpaid_cost, uint64 paid_wal_bytes);

/* For the leader, after throttle_remember(). */
static inline double
throttle_paced_seconds(const Throttle *throttle)
{
	return pacer_paused_seconds(&throttle->pace_summary);
}

/* These two are safe in a signal handler. */
static inline bool
throttle_is_lifted(const Throttle *throttle)
{
	return pg_atomic_read_u32(&throttle->shared->is_lifted);
}

static inline void
throttle_count_pause(Throttle *throttle, int64 microseconds)
{
	*throttle->counts.paused_microseconds += microseconds;
	pg_atomic_fetch_add_u32(&throttle->shared->brake_pauses, 1);
}

#endif
