/*
 * verdict.h
 *	  Judges the rescue by the ages that the server now has, and names what is left.
 */
#ifndef UPKEEP_RESCUE_VERDICT_H
#define UPKEEP_RESCUE_VERDICT_H

#include "rescue/attempts.h"
#include "rescue/situation.h"

/* Returns the exit code. */
extern int give_verdict(Situation *situation, const Attempts *attempts);

#endif
