/*
 * reports.h
 *	  Carries an inspector's findings to the launcher.
 */
#ifndef UPKEEP_SCHEDULER_REPORTS_H
#define UPKEEP_SCHEDULER_REPORTS_H

#include "scheduler/facts.h"
#include "scheduler/state.h"

typedef enum ReportKind
{
	REPORT_TABLE,  /* a large table */
	REPORT_MATCH,  /* a pattern that matches some table */
	REPORT_LISTED, /* every table has been seen, and the matches follow */
} ReportKind;

typedef struct Report
{
	ReportKind kind;
	Target target;
	Finding finding;
	SchedulingFacts facts;
	uint64 pattern_key;
} Report;

extern const SharedPart reports_part;

/* For the launcher. */
extern void reports_open(void);
extern bool reports_receive(Report *report);

/* For the inspector. */
extern void reports_send(const Report *report);

#endif
