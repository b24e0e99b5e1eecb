/*
 * planner.h
 *	  The tasks of one pass over the selected tables.
 */
#ifndef UPKEEP_PLANNER_H
#define UPKEEP_PLANNER_H

#include "common/runner.h"
#include "vacuum/vacuum.h"

/* Of the tables that were not done for one reason. */
#define MOST_LISTED 10

/* What an analysis that is held in reserve belongs with. */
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
extern Plan make_plan(Server *server, const VacuumSettings *settings, const Selection *selection,
					  bool uses_engine, bool is_rough);
extern void run_plan(Runner *runner, const Plan *plan);
extern void print_plan(const Server *server, const VacuumSettings *settings, const Plan *plan);

/* One task for each table: the one that says how far that table got. */
extern TaskList list_outcomes(const Plan *plan);

#endif
