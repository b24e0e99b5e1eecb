/*
 * facts.h
 *	  What the scheduler needs to know about one table of the current database.
 */
#ifndef UPKEEP_SCHEDULER_FACTS_H
#define UPKEEP_SCHEDULER_FACTS_H

#include "scheduler/records.h"

typedef enum Finding
{
	FINDING_FACTS,
	FINDING_LOCKED,
	FINDING_LOCKED_AND_OLD, /* the facts have only its ages, which call for a vacuum */
	FINDING_EXCLUDED,
	FINDING_NOT_OURS /* gone, too small, or not for the engine */
} Finding;

/* The table's storage parameters, or the server's settings where it has none. */
typedef struct TableSettings
{
	int freeze_min_age;
	int freeze_table_age;
	int freeze_max_age;
	int multixact_freeze_min_age;
	int multixact_freeze_table_age;
	int multixact_freeze_max_age;
	int log_min_duration;
} TableSettings;

extern Finding facts_gather(Target *target, SchedulingFacts *facts, TableSettings *settings);

#endif
