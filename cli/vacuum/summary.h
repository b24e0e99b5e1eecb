/*
 * summary.h
 *	  Says what a run of pg_upkeep vacuum is going to do, and what it has done.
 */
#ifndef UPKEEP_VACUUM_SUMMARY_H
#define UPKEEP_VACUUM_SUMMARY_H

#include "vacuum/results.h"

extern void announce_plan(const Server *server, const VacuumSettings *settings,
						  const SessionPlan *sessions, const Selection *selection,
						  const Plan *plan);

/* For --dry-run. */
extern void print_plan(const Server *server, const VacuumSettings *settings, const Plan *plan);

/* Also lists the omissions, to which it adds the tables that had a problem. */
extern void print_summary(const Server *server, const VacuumSettings *settings, const Plan *plan,
						  const Results *results, Omissions *omissions);

#endif
