/*
 * launch.h
 *	  Starts and ends the workers, and does without those that cannot start.
 */
#ifndef UPKEEP_LAUNCH_H
#define UPKEEP_LAUNCH_H

#include "storage/dsm.h"
#include "storage/shm_toc.h"

#include "vacuum/run/progress.h"

typedef struct LaunchShared LaunchShared;
typedef struct Launch Launch;

/* What the leader tells launch.c once. */
typedef struct LaunchOrder
{
	const Terms *terms;
	LaunchShared *shared;
	dsm_segment *segment; /* for the workers to attach; NULL if there is one seat */
	Size layout;		  /* a number that changes with the layout of that segment */
	const Position *position;
	const Progress *progress;
} LaunchOrder;

extern Size launch_shared_size(int seats);
extern void launch_init_shared(LaunchShared *shared, int seats);

/* For the leader.  A launch is active, in parallel mode, from launch_workers() to launch_end(). */
extern Launch *launch_create(LaunchOrder order);
extern bool launch_is_possible(const Launch *launch);
extern bool launch_is_active(const Launch *launch);

/* If shared memory is short, this says so, and no launch is active or possible afterwards. */
extern void launch_workers(Launch *launch);

/* Must be called now and then, since it lets workers' errors through. */
extern void launch_poll(Launch *launch);

/* The same where a buffer lock is held: it leaves failed starts to be reported later. */
extern void launch_poll_quietly(Launch *launch);

/* Waits until each worker is ready or has failed, or the time is up. */
extern void launch_await(Launch *launch, long milliseconds);

/* Once the workers have been dismissed: waits for them to exit, and leaves parallel mode. */
extern void launch_end(Launch *launch);

extern int launch_ready_workers(const Launch *launch);
extern int launch_workers_now(const Launch *launch);
extern int launch_most_workers(const Launch *launch);

/* For a worker: returns the leader's segment, if this library can read it. */
extern dsm_segment *launch_attach(shm_toc *contents, Size layout);

/* From here on an error of this worker fails the vacuum.  Until then it must do no work. */
extern void launch_report_ready(LaunchShared *shared);

#endif
