/*
 * cache.h
 *	  Remembers the last census of each database, and counts what that saves.
 */
#ifndef UPKEEP_HORIZON_CACHE_H
#define UPKEEP_HORIZON_CACHE_H

#include "horizon/census.h"

typedef enum HorizonEvent
{
	HORIZON_SCAN,
	HORIZON_SCAN_AVOIDED,
	HORIZON_STEP,
	HORIZON_POSTPONEMENT,
	HORIZON_LOCK_WAIT,
	HORIZON_EVENTS
} HorizonEvent;

/* The oldest witness, and what was true of its census at the same moment. */
typedef struct Testimony
{
	Witness witness;
	uint32 floor;
	uint64 census_number;
	TimestampTz census_taken_at;
	int64 census_rows;
	bool trusted;
	int scans_in_run;
} Testimony;

/* These two are called only if the library is preloaded. */
extern void horizon_request_memory(void);
extern void horizon_attach_memory(void);

extern void cache_store(const DatabaseRow *database, const Census *census);
extern bool cache_oldest(const DatabaseRow *database, Counter counter, Testimony *result);
extern void cache_correct(Counter counter, const Testimony *outdated, Witness current);
extern void cache_extend_run(int milliseconds);
extern bool cache_claim_limits_refresh(int interval_milliseconds);
extern void cache_count(HorizonEvent event);

#endif
