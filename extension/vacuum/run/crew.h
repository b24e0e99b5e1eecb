/*
 * crew.h
 *	  Runs a phase in the leader and its workers.
 */
#ifndef UPKEEP_CREW_H
#define UPKEEP_CREW_H

#include <sys/time.h>

#include "vacuum/run/launch.h"
#include "vacuum/run/tick.h"

typedef struct CrewShared CrewShared;
typedef struct Crew Crew;

/* Does one process's share of a phase, and returns when it finds no more. */
typedef void (*PhaseWork)(void *argument, Phase phase);

typedef struct ProcessorTime
{
	struct timeval user;
	struct timeval system;
} ProcessorTime;

extern Size crew_shared_size(int seats);
extern void crew_init_shared(CrewShared *shared, int seats);
extern Crew *crew_attach(CrewShared *shared, const Terms *terms, Tick *tick, PhaseWork work,
						 void *argument);

/* Says that this process has taken some of the phase's work. */
extern void crew_note_claim(Crew *crew);

/* For a worker.  The first returns when the worker is dismissed. */
extern void crew_serve(Crew *crew);
extern void crew_write_receipt(Crew *crew);

/* The rest is for the leader. */
extern void crew_lead(Crew *crew, Launch *launch);

/* Starts the planned workers, unless they are there already. */
extern void crew_launch(Crew *crew);

/* How many workers the current launch started, or -1 outside parallel mode. */
extern int crew_workers(const Crew *crew);

/* Returns when the phase is over in every process. */
extern void crew_run(Crew *crew, Phase phase);

/* Waits for the workers to exit, adds their usage to the leader's, and leaves parallel mode. */
extern void crew_dismiss(Crew *crew);

/* The processor time of the workers that have been dismissed. */
extern ProcessorTime crew_workers_time(const Crew *crew);

#endif
