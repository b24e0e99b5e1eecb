/*
 * examine.h
 *	  Asks all nodes at once how they are, each in a process of its own.
 */
#ifndef UPKEEP_STATUS_CLUSTER_EXAMINE_H
#define UPKEEP_STATUS_CLUSTER_EXAMINE_H

#include "status/cluster/node.h"

typedef struct Examiner
{
	const StatusSettings *settings;
	HostList hosts;
	char *password; /* from the prompt, or NULL */
} Examiner;

/* Each node gets its answer, unless it has an error already.  The moment is by clock_seconds. */
extern void examine_nodes(const Examiner *examiner, NodeList nodes, double until);

/*
 * Gives the node an answer that says only who it is, and which nodes Citus has.  It returns
 * the bytes of that answer, for receive_answer, or NULL if the answer is an error.
 */
extern PQExpBuffer ask_for_nodes(const Examiner *examiner, Node *node, double until);

#endif
