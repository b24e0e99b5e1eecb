/*
 * screen.h
 *	  A cluster's report for people.
 */
#ifndef UPKEEP_STATUS_CLUSTER_SCREEN_H
#define UPKEEP_STATUS_CLUSTER_SCREEN_H

#include "status/cluster/judge.h"

extern void print_cluster_screen(const ClusterReport *report);

#endif
