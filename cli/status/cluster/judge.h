/*
 * judge.h
 *	  What the nodes' answers say of the cluster.  Each format prints this same report.
 */
#ifndef UPKEEP_STATUS_CLUSTER_JUDGE_H
#define UPKEEP_STATUS_CLUSTER_JUDGE_H

#include "status/cluster/node.h"

typedef struct NodeFinding
{
	const Node *node;
	Finding finding; /* its message names the node */
} NodeFinding;

typedef struct ClusterReport
{
	const StatusSettings *settings;
	NodeList nodes;
	Verdict verdict;	   /* at least as grave as any node's */
	bool is_from_citus;	   /* some address came from its catalog */
	NodeFinding *findings; /* the gravest first */
	int finding_count;
	Omissions omissions;
} ClusterReport;

/* This is a pure function.  The report may leave out a node that Citus repeats. */
extern ClusterReport judge_cluster(const StatusSettings *settings, NodeList nodes);

/* "primary", "standby", "coordinator" or "worker", or NULL for a node that has not answered. */
extern const char *node_role(const Node *node);

#endif
