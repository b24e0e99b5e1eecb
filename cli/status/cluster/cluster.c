/*
 * cluster.c
 *	  The steps of pg_upkeep status --cluster: find the nodes, examine them all at once,
 *	  judge their answers together, and print the report.
 *
 * This process never connects to a server, so no server can make it fail or wait.  Each
 * file calls only those that are listed after it:
 *
 *	screen.c		the report for people
 *	documents.c		the report as JSON and as metrics
 *	judge.c			the findings about the cluster
 *	roster.c		which nodes there are
 *	examine.c		the work on one node, and what a password is sent to
 *	children.c		a process for each node
 *	answer.c		what such a process hands back
 */
#include "postgres_fe.h"

#include "common/string.h"

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/layout.h"
#include "base/output.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/cluster/cluster.h"
#include "status/cluster/documents.h"
#include "status/cluster/roster.h"
#include "status/cluster/screen.h"
#include "status/rates.h"

/* What --watch keeps of a node from one report to the next. */
typedef struct History
{
	struct History *next;
	char *name;
	char *started;
	RateWindow rates;
} History;

typedef struct Survey
{
	Examiner examiner;
	Roster roster;
	History *histories;
	bool has_reported;
} Survey;

static History *
find_history(Survey *survey, const Node *node)
{
	History *history = survey->histories;

	while (history != NULL && strcmp(history->name, node->name) != 0)
		history = history->next;
	if (history != NULL)
		return history;
	history = pg_malloc(sizeof(History));
	*history = (History){.next = survey->histories, .name = pg_strdup(node->name)};
	return survey->histories = history;
}

static void
remember_answer(History *history, const Answer *answer)
{
	if (history->started == NULL || strcmp(history->started, answer->started) != 0)
	{
		pg_free(history->started);
		history->started = pg_strdup(answer->started);
		history->rates = (RateWindow){0};
	}
	keep_reading(&history->rates, answer->reading);
}

/* A host that is slow to list the nodes must leave them time to answer. */
static NodeList
visit_nodes(Survey *survey)
{
	const StatusSettings *settings = survey->examiner.settings;
	double now = clock_seconds();
	NodeList nodes = find_nodes(&survey->roster, &survey->examiner,
								now + (settings->time_limit - settings->sample_seconds) / 2);

	for_each_node(node, nodes)
	{
		const History *history = find_history(survey, node);

		node->since = history->rates.older;
		node->since_started = history->started;
	}
	examine_nodes(&survey->examiner, nodes, now + settings->time_limit);
	for_each_node(node, nodes)
	{
		if (node->answer.error == NULL)
			remember_answer(find_history(survey, node), &node->answer);
	}
	return nodes;
}

static bool
should_prompt(const Survey *survey, NodeList nodes)
{
	if (survey->has_reported || survey->examiner.password != NULL ||
		survey->examiner.settings->common.never_prompt)
		return false;
	for_each_node(node, nodes)
	{
		if (node->answer.error != NULL && node->answer.needs_password)
			return true;
	}
	return false;
}

/* The output is held back until it is complete, because half a report could read as healthy. */
static void
print_cluster_report(const ClusterReport *report, bool is_first)
{
	hold_output();
	if (report->settings->format == FORMAT_JSON)
		print_cluster_json(report);
	else if (report->settings->format == FORMAT_PROMETHEUS)
		print_cluster_metrics(report);
	else
	{
		if (report->settings->watch_seconds > 0)
			fputs(page_break(is_first), stdout);
		print_cluster_screen(report);
	}
	flush_output();
}

/* Sets the exit code, unless the user has cut the examination short. */
static void
report_once(Survey *survey, int *result)
{
	NodeList nodes = visit_nodes(survey);
	ClusterReport report;

	if (should_prompt(survey, nodes))
	{
		survey->examiner.password = simple_prompt("Password: ", false);
		nodes = visit_nodes(survey);
	}
	if (is_interrupted())
		return;

	/* Until now an interrupt has ended the program, as it should at the prompt. */
	if (!survey->has_reported && survey->examiner.settings->watch_seconds > 0)
		catch_interrupts();
	report = judge_cluster(survey->examiner.settings, nodes);
	print_cluster_report(&report, !survey->has_reported);
	survey->has_reported = true;
	*result = report.finding_count == 0 ? EXIT_CLEAN : EXIT_FINDINGS;
}

int
report_on_cluster(const StatusSettings *settings)
{
	Survey survey = {.examiner = {settings, read_host_list(&settings->common), NULL}};
	int result = EXIT_FAILED;

	if (settings->common.always_prompt)
		survey.examiner.password = simple_prompt("Password: ", false);
	do
	{
		size_t mark = scratch_mark();
		double next_at = clock_seconds() + settings->watch_seconds;

		report_once(&survey, &result);
		scratch_release(mark);
		if (!flush_output())
			return EXIT_FAILED;
		while (!is_interrupted() && clock_seconds() < next_at)
			pause_until(next_at);
	} while (settings->watch_seconds > 0 && !is_interrupted());
	return result;
}
