/*
 * assist.h
 *	  Lets a process that has no index take the input and output of one that has.
 */
#ifndef UPKEEP_ASSIST_H
#define UPKEEP_ASSIST_H

#include "vacuum/run/state.h"

/* For the process that vacuums the index. */
extern void assist_offer(Vacuum *vacuum, int position);
extern void assist_prepare(IndexVacuumInfo *info);
extern bool assist_report_position(Vacuum *vacuum, IndexJob *job);
extern void assist_withdraw(Vacuum *vacuum, IndexJob *job);

extern void assist_others(Vacuum *vacuum);

#endif
