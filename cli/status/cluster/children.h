/*
 * children.h
 *	  Runs a function in several processes at once, and collects what each prints.
 */
#ifndef UPKEEP_STATUS_CLUSTER_CHILDREN_H
#define UPKEEP_STATUS_CLUSTER_CHILDREN_H

#include "pqexpbuffer.h"

typedef struct Child
{
	const void *argument;

	/* run_children sets the rest. */
	PQExpBuffer output;
	const char *failure; /* printable, or NULL if the output is complete */
} Child;

/*
 * Returns when all have ended.  Those that are left at a moment of clock_seconds are
 * killed, as they are if the user interrupts us.  The caller must have no connection open.
 */
extern void run_children(Child *children, int count, void (*work)(const void *argument),
						 double until);

#endif
