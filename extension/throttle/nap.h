/*
 * nap.h
 *	  The one way in which the engine sleeps for a time.
 */
#ifndef UPKEEP_NAP_H
#define UPKEEP_NAP_H

#include "miscadmin.h"
#include "storage/latch.h"

/* Returns early if the latch is set.  No buffer lock may be held. */
static inline void
nap(long milliseconds, uint32 wait_event)
{
	Assert(InterruptHoldoffCount == 0);
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
					 wait_event);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

#endif
