/*
 * assist.h
 *	  Lets a process that has no index take the input and output of one that has.
 */
#ifndef UPKEEP_ASSIST_H
#define UPKEEP_ASSIST_H

#include "vacuum/index/index_work.h"

/* For the process that vacuums the index. */
extern void assist_offer(IndexWork *work, int position);
extern void assist_prepare(IndexVacuumInfo *info);
extern bool assist_report_position(IndexWork *work, IndexJob *job);
extern void assist_withdraw(IndexWork *work, IndexJob *job);

extern void assist_others(IndexWork *work);

#endif
