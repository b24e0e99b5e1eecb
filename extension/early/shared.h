/*
 * shared.h
 *	  The shared memory of early passes: the batch, the state and the counts.
 */
#ifndef UPKEEP_EARLY_SHARED_H
#define UPKEEP_EARLY_SHARED_H

#include "access/xlogdefs.h"

#include "early/batch.h"

typedef enum EarlyState
{
	EARLY_NOT_STARTED,
	EARLY_NOT_PRELOADED,
	EARLY_TURNED_OFF,
	EARLY_NOT_ASKED_FOR,
	EARLY_BAD_SETTINGS,
	EARLY_PAUSED,
	EARLY_HELD_BACK,
	EARLY_ACTIVE,
	EARLY_LACKS_PROCESS,
	EARLY_LACKS_MEMORY
} EarlyState;

/* In the order of the view's columns. */
typedef enum EarlyCounter
{
	EARLY_PASSES,
	EARLY_FAILURES,
	EARLY_PAGES_MARKED,
	EARLY_PAGES_PRUNED,
	EARLY_PAGES_MISSED,
	EARLY_PAGES_REOPENED,
	EARLY_PAGES_READ,
	EARLY_PAGES_DIRTIED,
	EARLY_ROWS_FROZEN,
	EARLY_ROWS_REMOVED,
	EARLY_WAL_BYTES,
	EARLY_MICROSECONDS,
	EARLY_COUNTERS
} EarlyCounter;

typedef struct EarlyCounts
{
	int64 of[EARLY_COUNTERS];
} EarlyCounts;

typedef struct EarlyStatus
{
	EarlyState state;
	pid_t worker;
	XLogRecPtr read_up_to;
	EarlyCounts counts;
} EarlyStatus;

extern void early_request_memory(void);
extern void early_attach_memory(void);

extern EarlyStatus shared_status(void);
extern void shared_publish(EarlyState state, XLogRecPtr read_up_to, int64 reopened_pages);

/* Adds the counts to the totals, and zeroes them. */
extern void shared_add_counts(EarlyCounts *counts);

/*
 * For the launcher.  The first makes every earlier ticket void, and returns a new one.
 * The second returns NULL while a worker is inside.
 */
extern uint64 shared_renew_ticket(void);
extern Batch *shared_idle_batch(void);

/* For a worker.  It is inside from a successful entry until it leaves. */
extern Batch *shared_enter(uint64 ticket);
extern bool shared_ticket_holds(uint64 ticket);
extern void shared_leave(void);

#endif
