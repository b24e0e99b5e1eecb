/*
 * prometheus.h
 *	  The report in Prometheus's text format.
 */
#ifndef UPKEEP_STATUS_PROMETHEUS_H
#define UPKEEP_STATUS_PROMETHEUS_H

#include "status/rules/report.h"

extern void print_prometheus(const Report *report);

#endif
