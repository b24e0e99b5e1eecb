/*
 * processes.h
 *	  Reads the processes of the server, their locks and their waits.
 */
#ifndef UPKEEP_STATUS_GATHER_PROCESSES_H
#define UPKEEP_STATUS_GATHER_PROCESSES_H

#include "status/facts/facts.h"

/* Takes some looks at what vacuums and replay wait for, until that moment of clock_seconds. */
extern void watch_waits(Facts *facts, double until);

extern void read_processes(Facts *facts);

#endif
