/*
 * node.h
 *	  One server of a cluster: how to reach it, and what it has answered.
 */
#ifndef UPKEEP_STATUS_CLUSTER_NODE_H
#define UPKEEP_STATUS_CLUSTER_NODE_H

#include "client/hosts.h"
#include "status/cluster/answer.h"

typedef struct Node
{
	Address address;
	const char *name;		/* printable */
	CommonOptions options;	/* that lead to it alone */
	const CitusNode *entry; /* if we have its address from Citus, and not from the user */

	/* Under --watch: an earlier reading, and the start time of the server that gave it. */
	Reading since;
	const char *since_started;

	Answer answer;
	const struct Node *same_as; /* an earlier node that is the same server, or NULL */
} Node;

typedef struct NodeList
{
	Node *items;
	int count;
} NodeList;

#define for_each_node(node, list)                                                                  \
	for (Node *node = (list).items; node < (list).items + (list).count; node++)

#endif
