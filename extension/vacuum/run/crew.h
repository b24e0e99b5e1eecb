/*
 * crew.h
 *	  Runs a phase in the leader and its workers.
 */
#ifndef UPKEEP_CREW_H
#define UPKEEP_CREW_H

#include "vacuum/run/state.h"

extern void crew_launch(Vacuum *vacuum);
extern void crew_run(Vacuum *vacuum, Phase phase);
extern void crew_dismiss(Vacuum *vacuum);

extern PGDLLEXPORT void upkeep_worker_main(dsm_segment *segment, shm_toc *contents);

#endif
