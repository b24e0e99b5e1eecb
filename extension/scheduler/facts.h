/*
 * facts.h
 *	  What the scheduler needs to know about one table of the current database.
 */
#ifndef UPKEEP_SCHEDULER_FACTS_H
#define UPKEEP_SCHEDULER_FACTS_H

#include "scheduler/gauges.h"
#include "scheduler/records.h"

typedef enum Finding
{
	FINDING_FACTS,
	FINDING_LOCKED,
	FINDING_LOCKED_AND_OLD, /* the facts have only its ages, which call for a vacuum */
	FINDING_EXCLUDED,
	FINDING_NOT_OURS /* gone, too small, or of a kind that we do not take */
} Finding;

/* Whether the scheduler takes this kind of table, given a row of pg_class. */
extern bool facts_concern(Form_pg_class class);

/* Whether the visibility map must stand in, if the counters know of no vacuum or analysis. */
extern bool facts_need_map(Form_pg_class class, Scope scope);

extern Finding facts_gather(Target *target, Scope scope, SchedulingFacts *facts,
							TableSettings *settings);

#endif
