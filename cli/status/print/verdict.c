/*
 * verdict.c
 *	  The top of the screen: the verdict, the findings, and what to run.
 *
 * Whatever is printed first is what to do first.  No vacuum helps while a holder is in
 * its way, so holders come before the other findings.
 */
#include "postgres_fe.h"

#include "base/layout.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "status/print/verdict.h"

void
print_rest(int count, int shown)
{
	if (count > shown)
		print_line(format("  - %d more, which --top=%d shows.", count - shown, count));
}

/* Only statements that name a table or an index depend on the database. */
static bool
needs_database(const char *sql)
{
	static const char *const starts[] = {"ALTER TABLE", "ANALYZE", "DROP",
										 "REINDEX",		"REPACK",  "SET"};

	for (int i = 0; i < lengthof(starts); i++)
		if (strncmp(sql, starts[i], strlen(starts[i])) == 0)
			return true;
	return false;
}

void
print_commands(const char *command, const char *prevention, const char *database)
{
	const char *name = database != NULL ? shown_identifier(database) : NULL;

	if (command != NULL && name != NULL && needs_database(command))
		print_paragraph("    ", format("In database %s:", name));
	if (command != NULL)
		print_line(format("      %s", command));
	if (prevention == NULL)
		return;
	print_paragraph("    ", name != NULL && needs_database(prevention) ?
								format("For the future, in database %s:", name) :
								"For the future:");
	print_line(format("      %s", prevention));
}

static void
print_finding(const Finding *finding, const char *lead)
{
	print_paragraph(lead, finding->message);
	print_commands(finding->command, finding->prevention, finding->database);
}

void
print_advice(const char *heading, const FindingList *advice, int most)
{
	if (advice->count > 0)
		print_heading(heading);
	for (int i = 0; i < Min(advice->count, most); i++)
		print_finding(&advice->items[i], "  - ");
	print_rest(advice->count, most);
}

static void
print_headline(const Report *report)
{
	const Server *server = report->facts->server;

	print_line(format(
		"%s (PostgreSQL %.*s %s, engine %s)", emphasized(verdict_title(verdict_of(report))),
		(int) strcspn(server->version, " "), server->version,
		server->is_standby ? "standby" : "primary", availability_name(report->facts->engine)));
}

static void
print_doubt(const Report *report)
{
	if (report->diagnoses.replay.is_in_doubt)
		print_paragraph("  ? ", report->diagnoses.replay.diagnosis.explanation);
}

static bool
is_about_holders(const Finding *finding)
{
	return strcmp(finding->code, "horizon_held") == 0;
}

/* The echoes of a writer go with it, so what they would gain is its gain. */
static void
print_harmful_holder(const Report *report, const Holder *holder, int rank)
{
	const HolderList *holders = &report->facts->holders;
	Holder shown = *holder;

	for (int i = 0; i < holders->count && holder == report->diagnoses.oldest_writer; i++)
		shown.gain += report->diagnoses.is_echo[i] ? holders->items[i].gain : 0;
	print_holder(&shown, rank);
}

/* Returns whether there are any. */
static bool
print_harmful_holders(const Report *report, int most)
{
	const HolderList *holders = &report->facts->holders;
	int count = 0;

	for (int i = 0; i < report->findings.count; i++)
		if (is_about_holders(&report->findings.items[i]))
			print_finding(&report->findings.items[i], "  ! ");
	for (int i = 0; i < holders->count && count < most; i++)
		if (report->diagnoses.is_harmful[i])
			print_harmful_holder(report, &holders->items[i], ++count);
	return count > 0;
}

/* Findings with one code are next to each other, and a cluster may have one for each database. */
void
print_verdict(const Report *report)
{
	const FindingList *findings = &report->findings;
	int most = Max(report->settings->top, 1);
	int alike = 0;

	print_headline(report);
	print_harmful_holders(report, PG_INT32_MAX);
	for (int i = 0; i < findings->count; i++)
	{
		const Finding *finding = &findings->items[i];

		if (alike++ < most && !is_about_holders(finding))
			print_finding(finding, "  ! ");
		if (i + 1 < findings->count && strcmp(finding[1].code, finding->code) == 0)
			continue;
		print_rest(alike, most);
		alike = 0;
	}
	print_doubt(report);
}

void
repeat_verdict(const Report *report)
{
	print_line("");
	print_headline(report);
	if (!print_harmful_holders(report, 1) && !is_healthy(report))
		print_finding(&report->findings.items[0], "  ! ");
	if (is_healthy(report))
		print_doubt(report);
	if (report->findings.count > 1)
		print_line(format("  The top of this report has all %d findings.", report->findings.count));
}
