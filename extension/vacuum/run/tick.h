/*
 * tick.h
 *	  The call that every loop of a vacuum makes now and then, and its pauses.
 */
#ifndef UPKEEP_TICK_H
#define UPKEEP_TICK_H

#include "vacuum/run/failsafe.h"
#include "vacuum/run/launch.h"
#include "vacuum/run/progress.h"

typedef struct LeaderDuties
{
	const Position *position;
	Launch *launch;
	Progress *progress;
	CostBudget cost;
	void (*poll)(CostBudget *cost); /* may be NULL; see EngineOptions */
} LeaderDuties;

typedef struct Tick
{
	Failsafe *failsafe;
	Throttle *throttle;
	int pages_until_check;
	bool is_leader;
	LeaderDuties duties;
} Tick;

extern void tick_init(Tick *tick, Failsafe *failsafe, Throttle *throttle);
extern void tick_lead(Tick *tick, LeaderDuties duties);

/* These four may report or sleep, so no buffer lock may be held. */
extern void tick_check(Tick *tick);
extern void tick_between_pages(Tick *tick);
extern void tick_sleep(Tick *tick, long milliseconds, uint32 wait_event);

/* For the leader, once the workers have gone: pays for all the work that is not yet paid for. */
extern void tick_last(Tick *tick);

/* For the callback of an index scan, which holds a buffer lock.  Returns whether a pause is due. */
extern bool tick_within_index(Tick *tick);

#endif
