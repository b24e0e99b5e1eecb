/*
 * attempts.h
 *	  Remembers which tables a rescue has tried, so that it tries none twice.
 */
#ifndef UPKEEP_RESCUE_ATTEMPTS_H
#define UPKEEP_RESCUE_ATTEMPTS_H

#include "run/task.h"

/* A table's own storage, or its TOAST table, that this rescue has tried to vacuum. */
typedef struct Attempt
{
	Oid database;
	Oid relation;
	const Task *task;
} Attempt;

typedef struct Attempts
{
	Attempt *items; /* sorted by database and relation */
	int count;
} Attempts;

/* The tasks must last as long as the record, which points to them. */
extern void record_attempts(Attempts *attempts, const TaskList *tasks);
extern const Attempt *find_attempt(const Attempts *attempts, const Database *database,
								   Oid relation);

#endif
