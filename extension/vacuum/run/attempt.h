/*
 * attempt.h
 *	  Runs a step that the vacuum can do without, and survives its failure.
 */
#ifndef UPKEEP_ATTEMPT_H
#define UPKEEP_ATTEMPT_H

/*
 * Returns false if the step raised an error that is_tolerable accepts.  The server
 * then also ends the command in the progress view.  Not for parallel mode.
 */
extern bool attempt(void (*step)(void *), void *argument, bool (*is_tolerable)(int sqlstate));

#endif
