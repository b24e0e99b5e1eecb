/*
 * report.c
 *	  Judges the facts.  Nothing here or below it talks to the server or prints.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "status/rules/advice.h"
#include "status/rules/findings.h"
#include "status/rules/housekeeping.h"
#include "status/rules/keeping.h"
#include "status/rules/patients.h"
#include "status/rules/replay.h"
#include "status/rules/report.h"
#include "status/rules/vacuums.h"

static const struct
{
	const char *name;
	const char *title;
} verdicts[] = {
	[VERDICT_HEALTHY] = {"healthy", "Healthy"},
	[VERDICT_UNSURE] = {"unsure", "Cannot tell"},
	[VERDICT_NEEDS_ATTENTION] = {"needs_attention", "Needs attention"},
	[VERDICT_EMERGENCY] = {"emergency", "EMERGENCY"},
};

/* Each step may use the diagnoses of those before it. */
static void
diagnose(const Evidence *evidence, Diagnoses *diagnoses)
{
	const Figures *figures = evidence->figures;

	diagnoses->vacuums = scratch_zeroed((figures->vacuum_count + 1) * sizeof(Diagnosis));
	for (int i = 0; i < figures->vacuum_count; i++)
		diagnoses->vacuums[i] = diagnose_vacuum(evidence, &figures->vacuums[i]);
	find_echoes(evidence, diagnoses);
	find_patients(evidence, diagnoses);
	find_harmful_holders(evidence, diagnoses);
	diagnoses->chores = find_chores(evidence);
	if (evidence->facts->server->is_standby)
		diagnoses->replay = diagnose_replay(evidence);
}

Report
judge_facts(const Facts *facts, const StatusSettings *settings)
{
	Report report = {settings, facts, .figures = work_out_figures(facts, settings->top)};
	const Evidence evidence = {settings, facts, &report.figures, &report.diagnoses};

	diagnose(&evidence, &report.diagnoses);
	report.findings = find_findings(&evidence);
	report.advice = find_advice(&evidence);
	return report;
}

bool
is_healthy(const Report *report)
{
	return report->findings.count == 0;
}

Verdict
verdict_of(const Report *report)
{
	if (are_writes_refused(&report->facts->ages))
		return VERDICT_EMERGENCY;
	if (!is_healthy(report))
		return VERDICT_NEEDS_ATTENTION;
	return report->diagnoses.replay.is_in_doubt ? VERDICT_UNSURE : VERDICT_HEALTHY;
}

const char *
verdict_name(Verdict verdict)
{
	return verdicts[verdict].name;
}

const char *
verdict_title(Verdict verdict)
{
	return verdicts[verdict].title;
}
