/*
 * finish.h
 *	  The last heap phase: comes back to the noted pages.
 */
#ifndef UPKEEP_FINISH_H
#define UPKEEP_FINISH_H

#include "vacuum/run/state.h"

extern void finish_log_conflict_horizon(Vacuum *vacuum);
extern void finish_work(Vacuum *vacuum);

#endif
