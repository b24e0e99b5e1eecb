/*
 * job.h
 *	  Vacuums and analyzes one table for the scheduler.
 */
#ifndef UPKEEP_SCHEDULER_JOB_H
#define UPKEEP_SCHEDULER_JOB_H

#include "scheduler/records.h"

/* For a worker that is connected and in no transaction.  Sets the outcome, unless it throws. */
extern void job_run(Job *job);

#endif
