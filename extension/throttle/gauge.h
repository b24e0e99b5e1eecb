/*
 * gauge.h
 *	  Shows a process's current pace to other processes.
 */
#ifndef UPKEEP_GAUGE_H
#define UPKEEP_GAUGE_H

#include "port/atomics.h"

#include "throttle/pace.h"

/* It lives in the server's main shared memory.  See pacer_use_gauge(). */
typedef struct PaceGauge
{
	pg_atomic_uint32 packed; /* one word, so that a reader needs no lock */

	/* Its owner may raise this at any time, and so the limit of work that is under way. */
	pg_atomic_uint32 least_limit; /* percent */
} PaceGauge;

typedef struct PaceReading
{
	int percent;	   /* of full speed, from 1 to 100 */
	PaceReason reason; /* see pace_reason_name() */
} PaceReading;

static inline uint32
pace_gauge_pack(Pace pace)
{
	return (uint32) pace.reason << 8 | (uint32) (100 * pace.share + 0.5);
}

/* The gauge then reads 100 and PACE_OFF. */
static inline void
pace_gauge_init(PaceGauge *gauge)
{
	pg_atomic_init_u32(&gauge->least_limit, 0);
	pg_atomic_init_u32(&gauge->packed, pace_gauge_pack((Pace) {1, PACE_OFF}));
}

static inline void
pace_gauge_write(PaceGauge *gauge, Pace pace)
{
	pg_atomic_write_u32(&gauge->packed, pace_gauge_pack(pace));
}

static inline PaceReading
pace_gauge_read(PaceGauge *gauge)
{
	uint32 packed = pg_atomic_read_u32(&gauge->packed);

	return (PaceReading) {(int) (packed & 0xFF), (PaceReason) (packed >> 8)};
}

#endif
