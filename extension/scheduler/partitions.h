/*
 * partitions.h
 *	  How much a partitioned table has changed since it was last analyzed.
 */
#ifndef UPKEEP_SCHEDULER_PARTITIONS_H
#define UPKEEP_SCHEDULER_PARTITIONS_H

#include "utils/relcache.h"

#include "scheduler/policy.h"

/* Adds the size and the gauge.  The facts must have the threshold for changed rows. */
extern void partitions_measure(Relation parent, SchedulingFacts *facts);

/* Adds the gauge for a parent by inheritance, whose facts are otherwise complete. */
extern void partitions_measure_children(Relation parent, double scale_factor,
										SchedulingFacts *facts);

#endif
