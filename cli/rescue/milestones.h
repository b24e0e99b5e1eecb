/*
 * milestones.h
 *	  Takes a rescue through its rounds, each of which makes ten times the room of
 *	  the last.
 */
#ifndef UPKEEP_RESCUE_MILESTONES_H
#define UPKEEP_RESCUE_MILESTONES_H

#include "rescue/round.h"
#include "rescue/writes.h"
#include "run/runner.h"

/* The line at which writes come back. */
extern Line first_milestone(const Situation *situation);

extern void pass_milestones(const Campaign *campaign, Runner *runner, WriteWatch *writes);

/* For --dry-run: plans and prints each round as if those before it had run. */
extern void rehearse_milestones(const Campaign *campaign, const WriteWatch *writes);

#endif
