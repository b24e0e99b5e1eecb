/*
 * worker.h
 *	  One early pass: a process that works through one batch in one database, and exits.
 */
#ifndef UPKEEP_EARLY_WORKER_H
#define UPKEEP_EARLY_WORKER_H

extern PGDLLEXPORT void upkeep_early_worker_main(Datum unused);

#endif
