/*
 * process.h
 *	  One process's handles on the modules that every phase needs.
 *
 * This holds no state of its own.  Each handle belongs to the file of that name,
 * whose functions take the handle alone.
 */
#ifndef UPKEEP_PROCESS_H
#define UPKEEP_PROCESS_H

#include "vacuum/page/dead_items.h"
#include "vacuum/run/crew.h"
#include "vacuum/run/failsafe.h"
#include "vacuum/run/position.h"
#include "vacuum/run/progress.h"
#include "vacuum/run/tally.h"
#include "vacuum/run/terms.h"
#include "vacuum/run/tick.h"

typedef struct Process
{
	const Terms *terms;
	Relation table;
	int seat; /* 0 in the leader */
	BufferAccessStrategy ring;

	DeadItems *dead_items;
	Tallies *tallies;
	Tally *tally; /* this process's own */
	Position position;
	Throttle throttle;
	Failsafe failsafe;
	Tick tick;
	Crew *crew;
	Progress *progress; /* NULL in a worker */
} Process;

static inline bool
process_is_leader(const Process *process)
{
	return process->seat == 0;
}

/* The ring to read with.  Under the failsafe a vacuum may use all of shared buffers. */
static inline BufferAccessStrategy
process_ring(const Process *process)
{
	return failsafe_is_active(&process->failsafe) ? NULL : process->ring;
}

#endif
