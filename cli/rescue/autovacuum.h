/*
 * autovacuum.h
 *	  Waits for autovacuum to finish the databases that a rescue cannot.
 */
#ifndef UPKEEP_RESCUE_AUTOVACUUM_H
#define UPKEEP_RESCUE_AUTOVACUUM_H

#include "rescue/writes.h"

/* Returns at once if autovacuum would not come, or not soon. */
extern void wait_for_autovacuum(Situation *situation, WriteWatch *writes);

#endif
