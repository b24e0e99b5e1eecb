/*
 * report.c
 *	  Judges the facts.  Nothing here or below it talks to the server or prints.
 */
#include "postgres_fe.h"

#include "status/rules/advice.h"
#include "status/rules/findings.h"
#include "status/rules/report.h"

Report
judge_facts(const Facts *facts, const StatusSettings *settings)
{
	Report report = {settings, facts, .figures = work_out_figures(facts, settings->top)};
	const Evidence evidence = {settings, facts, &report.figures};

	report.findings = find_findings(&evidence);
	report.advice = find_advice(&evidence);
	return report;
}

bool
is_healthy(const Report *report)
{
	return report->findings.count == 0;
}
