/*
 * pooler.h
 *	  Tells a pool in transaction mode from one in session mode.
 */
#ifndef UPKEEP_POOLER_H
#define UPKEEP_POOLER_H

#include "common/route.h"

/* Whether other clients may get this connection's backend.  In doubt, they may. */
extern bool shares_its_backend(const Route *route, const char *database, PGconn *connection,
							   int pid);

#endif
