/*
 * status.h
 *	  What the prefetcher tells about itself.
 */
#ifndef UPKEEP_PREFETCH_STATUS_H
#define UPKEEP_PREFETCH_STATUS_H

#include <signal.h>

#include "access/xlogdefs.h"
#include "storage/spin.h"

typedef enum PrefetchState
{
	PREFETCH_OFF,
	PREFETCH_NOT_PRELOADED,
	PREFETCH_UNAVAILABLE,
	PREFETCH_FAILED,
	PREFETCH_STARTING,
	PREFETCH_READING,
	PREFETCH_AHEAD,
	PREFETCH_WAITING,
	PREFETCH_CACHED,
	PREFETCH_PAUSED,
	PREFETCH_DELAYED,
	PREFETCH_FINISHED
} PrefetchState;

/* In the order of the view's columns.  Each block seen is later requested or skipped. */
typedef enum PrefetchCounter
{
	BLOCKS_SEEN,
	SKIPPED_IMAGE,
	SKIPPED_NEW,
	SKIPPED_REPEATED,
	SKIPPED_CACHED,
	SKIPPED_MISSING,
	SKIPPED_LATE,
	BLOCKS_REQUESTED,
	READS_ISSUED,
	DATA_BYTES_READ,
	WAL_BYTES_READ
} PrefetchCounter;

#define PREFETCH_COUNTERS (WAL_BYTES_READ + 1)

typedef struct PrefetchStatus
{
	PrefetchState state;
	XLogRecPtr decoded_up_to;
	int64 counters[PREFETCH_COUNTERS];
} PrefetchStatus;

typedef struct PrefetchShared
{
	volatile sig_atomic_t worker_pid; /* still set after its death only if it crashed */
	volatile sig_atomic_t startup_pid;
	volatile sig_atomic_t registered; /* the postmaster has the worker in its list */
	volatile sig_atomic_t given_up;	  /* the server's own prefetcher is to take over */
	int errors;						  /* that have ended the worker in this recovery */
	slock_t lock;
	PrefetchStatus status;
} PrefetchShared;

extern bool prefetch_enabled;
extern bool prefetch_preloaded;
extern PrefetchShared *prefetch_shared; /* NULL unless enabled and preloaded */

/* The worker's own copy, which others see once it is published. */
extern PrefetchStatus prefetch_status;

static inline void
prefetch_count(PrefetchCounter counter, int64 amount)
{
	prefetch_status.counters[counter] += amount;
}

extern void prefetch_status_create(PrefetchState state);
extern void prefetch_status_publish(PrefetchState state);
extern void prefetch_status_log(void);

#endif
