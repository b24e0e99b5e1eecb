/*
 * watch.h
 *	  Reports again and again, through restarts and failovers.
 */
#ifndef UPKEEP_STATUS_WATCH_H
#define UPKEEP_STATUS_WATCH_H

#include "client/server.h"
#include "status/settings.h"

/* Runs until it is interrupted, and returns the exit code of the last round. */
extern int watch_server(Server *server, const StatusSettings *settings);

#endif
