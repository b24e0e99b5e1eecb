/*
 * checkpoints.h
 *	  Tells the launcher when a checkpoint is near, and how long it will be until the next.
 */
#ifndef UPKEEP_SCHEDULER_CHECKPOINTS_H
#define UPKEEP_SCHEDULER_CHECKPOINTS_H

/* For the launcher, in each turn.  Returns true once before each checkpoint. */
extern bool checkpoints_follow(void);

/* Returns the seconds between two checkpoints while one is near, and otherwise 0. */
extern double checkpoints_closing_cycle(void);

#endif
