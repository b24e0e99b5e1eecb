/*
 * worker.h
 *	  What a process does in each phase, and the life of a parallel worker.
 */
#ifndef UPKEEP_WORKER_H
#define UPKEEP_WORKER_H

#include "storage/dsm.h"
#include "storage/shm_toc.h"

#include "vacuum/run/position.h"

/* A PhaseWork, for the leader as for the workers.  Its argument is the process's Parts. */
extern void worker_do_phase(void *argument, Phase phase);

extern PGDLLEXPORT void upkeep_worker_main(dsm_segment *segment, shm_toc *contents);

#endif
