/*
 * observer.h
 *	  Lets another library watch a vacuum pass named points.
 *
 * The tests use this to hold a vacuum at a chosen point on any server, also one
 * built without injection points.  No buffer lock is held at any of them.
 */
#ifndef UPKEEP_OBSERVER_H
#define UPKEEP_OBSERVER_H

#include "storage/block.h"

/* The rendezvous variable in which a library may store an UpkeepObserver. */
#define UPKEEP_OBSERVER_VARIABLE "pg_upkeep observer"

typedef void (*UpkeepObserver)(const char *point, BlockNumber block);

extern void **upkeep_observer;

static inline void
observe(const char *point, BlockNumber block)
{
	if (unlikely(*upkeep_observer != NULL))
		((UpkeepObserver) *upkeep_observer)(point, block);
}

#endif
