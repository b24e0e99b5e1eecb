/*
 * launch.h
 *	  Starts and ends the workers, and does without those that cannot start.
 */
#ifndef UPKEEP_LAUNCH_H
#define UPKEEP_LAUNCH_H

#include "vacuum/run/state.h"

/* For the leader.  Its crew is NULL before, and also afterwards if shared memory is short. */
extern void launch_workers(Vacuum *vacuum);

/* Must be called now and then while there is a crew, since it lets workers' errors through. */
extern void launch_poll(Vacuum *vacuum);

/* The same where a buffer lock is held: it leaves failed starts to be reported later. */
extern void launch_poll_quietly(Vacuum *vacuum);

/* Waits until each worker is ready or has failed, or the time is up. */
extern void launch_await(Vacuum *vacuum, long milliseconds);

/* Once the workers have been dismissed: waits for them to exit, and leaves parallel mode. */
extern void launch_end(Vacuum *vacuum);

/* For a worker: returns the state that the leader shares, if this library can read it. */
extern dsm_segment *launch_attach(shm_toc *contents);

/* From here on an error of this worker fails the vacuum.  Until then it must do no work. */
extern void launch_report_ready(Vacuum *vacuum);

#endif
