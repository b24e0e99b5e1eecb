/*
 * roster.h
 *	  Which nodes there are: those of the user's list, or those of Citus's catalog.
 */
#ifndef UPKEEP_STATUS_CLUSTER_ROSTER_H
#define UPKEEP_STATUS_CLUSTER_ROSTER_H

#include "status/cluster/examine.h"

/* It starts zeroed, and outlasts the reports of --watch. */
typedef struct Roster
{
	PQExpBuffer last_answer; /* of a single host, for the times when that is down */
} Roster;

/*
 * The user's hosts come first.  A single one is asked for more, until a moment of
 * clock_seconds.  If it does not answer, its node has the error.
 */
extern NodeList find_nodes(Roster *roster, const Examiner *examiner, double until);

#endif
