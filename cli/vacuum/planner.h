/*
 * planner.h
 *	  The tasks of one pass over the selected tables.
 */
#ifndef UPKEEP_VACUUM_PLANNER_H
#define UPKEEP_VACUUM_PLANNER_H

#include "run/runner.h"
#include "vacuum/selection.h"

/* The tasks that are related to one analysis that is held in reserve. */
typedef struct Cover
{
	int parent_task; /* in parents: if that succeeds, it has done this analysis too */
	int vacuum_task; /* in tables: the VACUUM of the same table, or UNKNOWN */
} Cover;

/* The lists run one after the other. */
typedef struct Plan
{
	TaskList tables;
	TaskList parents; /* partitioned tables, analyzed once their partitions are done */
	TaskList reserves;
	Cover *covers; /* in step with reserves */
	int forbidden;
	int forbidden_catalogs; /* what only a superuser expects to vacuum */
} Plan;

/* A rough plan is for a stage with a lowered statistics target. */
extern Plan make_plan(const Server *server, const VacuumSettings *settings,
					  const Selection *selection, bool uses_engine, bool is_rough,
					  Omissions *omissions);
extern void run_plan(Runner *runner, const Plan *plan);

/* After run_plan: whether every table was done that still exists and can be done at all. */
extern bool is_plan_done(const Plan *plan);

/* Returns one task for each table: the one whose state says how far that table got. */
extern TaskList list_outcomes(const Plan *plan);

#endif
