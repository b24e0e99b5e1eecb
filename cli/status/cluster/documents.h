/*
 * documents.h
 *	  A cluster's report for programs.
 */
#ifndef UPKEEP_STATUS_CLUSTER_DOCUMENTS_H
#define UPKEEP_STATUS_CLUSTER_DOCUMENTS_H

#include "status/cluster/judge.h"

extern void print_cluster_json(const ClusterReport *report);
extern void print_cluster_metrics(const ClusterReport *report);

#endif
