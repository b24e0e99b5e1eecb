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

/* Only the last two come with findings, and so with an exit code of 2. */
typedef enum Verdict
{
	VERDICT_HEALTHY,
	VERDICT_UNSURE, /* all may be well, but a fault would look the same */
	VERDICT_NEEDS_ATTENTION,
	VERDICT_EMERGENCY
} Verdict;

/* The facts must have been gathered without an error. */
extern Report judge_facts(const Facts *facts, const StatusSettings *settings);

/* Whether there are no findings.  What people are told goes by the verdict. */
extern bool is_healthy(const Report *report);
extern Verdict verdict_of(const Report *report);

/* The name is for programs, and never changes.  The title is for people. */
extern const char *verdict_name(Verdict verdict);
extern const char *verdict_title(Verdict verdict);

#endif
