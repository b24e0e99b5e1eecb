/*
 * pooler.h
 *	  Tells a pool in transaction mode from one in session mode.
 */
#ifndef UPKEEP_CLIENT_POOLER_H
#define UPKEEP_CLIENT_POOLER_H

#include "client/route.h"

/* Whether other clients may get this connection's backend.  When in doubt, this says yes. */
extern bool shares_its_backend(const Route *route, const char *database, PGconn *connection,
							   int pid);

#endif
