/*
 * report.h
 *	  The facts, and all that was judged from them.  Each format prints this same
 *	  report.
 */
#ifndef UPKEEP_STATUS_REPORT_H
#define UPKEEP_STATUS_REPORT_H

#include "status/rules/evidence.h"

typedef struct Report
{
	const StatusSettings *settings;
	const Facts *facts;
	Figures figures;
	Diagnoses diagnoses;
	FindingList findings;
	FindingList advice;
} Report;

/* The facts must have been gathered without an error. */
extern Report judge_facts(const Facts *facts, const StatusSettings *settings);
extern bool is_healthy(const Report *report);

#endif
