/*
 * cluster.h
 *	  pg_upkeep status --cluster.
 */
#ifndef UPKEEP_STATUS_CLUSTER_CLUSTER_H
#define UPKEEP_STATUS_CLUSTER_CLUSTER_H

#include "status/settings.h"

/* Returns the exit code.  Under --watch that is the last report's, once the user interrupts. */
extern int report_on_cluster(const StatusSettings *settings);

#endif
