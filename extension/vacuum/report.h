/*
 * report.h
 *	  The messages of VERBOSE, and of the server log.
 */
#ifndef UPKEEP_REPORT_H
#define UPKEEP_REPORT_H

#include "vacuum/run/state.h"

extern void report_start_clock(Leader *leader);
extern void report_start(const Vacuum *vacuum);
extern void report_end(const Vacuum *vacuum, const Tally *total, EngineTotals *totals);

#endif
