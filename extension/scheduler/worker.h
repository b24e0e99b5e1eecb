/*
 * worker.h
 *	  The life of a process that the launcher starts.
 */
#ifndef UPKEEP_SCHEDULER_WORKER_H
#define UPKEEP_SCHEDULER_WORKER_H

extern PGDLLEXPORT void upkeep_scheduler_worker_main(Datum slot_number);

#endif
