/*
 * direct.h
 *	  The attempts that are made while the server waits.
 */
#ifndef UPKEEP_RESTORE_DIRECT_H
#define UPKEEP_RESTORE_DIRECT_H

#include "outage.h"
#include "spool.h"

/* Returns the last attempt, which is never left as incomplete. */
extern Fetch restore_fetch_directly(SpoolLink *spool, Patience *patience);

#endif
