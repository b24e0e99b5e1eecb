/*
 * direct.h
 *	  The attempts that are made while the server waits.
 */
#ifndef UPKEEP_RESTORE_DIRECT_H
#define UPKEEP_RESTORE_DIRECT_H

#include "outage.h"
#include "spool.h"

/* Returns the last attempt, whose outcome is never FETCH_INCOMPLETE. */
extern Fetch restore_fetch_directly(SpoolLink *spool, Patience *patience);

#endif
