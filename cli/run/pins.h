/*
 * pins.h
 *	  Finds the jobs that wait for a pinned page, and who may have pinned it.
 */
#ifndef UPKEEP_RUN_PINS_H
#define UPKEEP_RUN_PINS_H

#include "client/server.h"

/* Takes the jobs' process IDs, with commas between them.  May return NULL. */
extern PGresult *read_pin_waits(const Server *server, const char *pids);
extern bool waits_for_pin(const PGresult *waits, int pid);

/* The name is the printable one of the job's table. */
extern void warn_of_pin(const Server *server, int pid, const char *name);

#endif
