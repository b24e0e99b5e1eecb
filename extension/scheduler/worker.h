/*
 * worker.h
 *	  The processes that the launcher starts.
 */
#ifndef UPKEEP_SCHEDULER_WORKER_H
#define UPKEEP_SCHEDULER_WORKER_H

#include "scheduler/state.h"

extern PGDLLEXPORT void upkeep_scheduler_worker_main(Datum slot_number);

/* What a worker does once it is connected.  Both set the job's outcome, unless they throw. */
extern void inspect_database(Job *job);
extern void job_run(Slot *slot, Job *job);

extern void worker_force_setting(const char *name, const char *value);
extern void worker_force_common_settings(void);
extern void worker_check_for_deadlocks(bool check);

#endif
