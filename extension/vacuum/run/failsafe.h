/*
 * failsafe.h
 *	  Drops all but essential work when wraparound is near.
 */
#ifndef UPKEEP_FAILSAFE_H
#define UPKEEP_FAILSAFE_H

#include "commands/vacuum.h"

#include "throttle/throttle.h"
#include "vacuum/run/position.h"

typedef struct FailsafeShared
{
	pg_atomic_uint32 has_fired;
} FailsafeShared;

typedef struct Failsafe
{
	FailsafeShared *shared;
	const struct VacuumCutoffs *cutoffs;
	Throttle *throttle;
	bool is_active; /* this process obeys it */
	bool is_announced;
} Failsafe;

extern void failsafe_init_shared(FailsafeShared *shared);
extern void failsafe_attach(Failsafe *failsafe, FailsafeShared *shared,
							const struct VacuumCutoffs *cutoffs, Throttle *throttle);

/* The leader calls this at the end, also after an error. */
extern void failsafe_end(void);

extern bool failsafe_is_due(const struct VacuumCutoffs *cutoffs);

/* The first fires the failsafe if it is due.  Both obey it if it has fired, and never sleep. */
extern void failsafe_check(Failsafe *failsafe);
extern void failsafe_obey(Failsafe *failsafe);

/* Has any process fired it?  Ask this to learn whether another may have left work undone. */
extern bool failsafe_has_fired(const Failsafe *failsafe);

/* Gives stock's warning, once, if this process obeys the failsafe. */
extern void failsafe_announce(Failsafe *failsafe, const Position *position, int index_rounds);

static inline bool
failsafe_is_active(const Failsafe *failsafe)
{
	return failsafe->is_active;
}

#endif
