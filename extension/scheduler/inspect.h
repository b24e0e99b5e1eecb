/*
 * inspect.h
 *	  Finds the large tables of one database, and tells the launcher about them.
 */
#ifndef UPKEEP_SCHEDULER_INSPECT_H
#define UPKEEP_SCHEDULER_INSPECT_H

#include "scheduler/records.h"

/* For a worker that is connected and in no transaction.  Sets the outcome, unless it throws. */
extern void inspect_database(Job *job);

#endif
