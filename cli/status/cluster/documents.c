/*
 * documents.c
 *	  A cluster's report for programs: JSON, and Prometheus's text format.
 *
 * Both contain each node's own report, so whatever that gains, these do too.
 * docs/clusters.md lists what they add, and those names never change.
 */
#include "postgres_fe.h"

#include "base/json_writer.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "status/cluster/documents.h"

#define HELP_START "# HELP "

/* Prometheus wants all samples of a metric together, under one heading. */
typedef struct Family
{
	const char *name;
	PQExpBuffer text;
} Family;

typedef struct FamilyList
{
	Family *items;
	int count;
} FamilyList;

static void
put_findings(const ClusterReport *report)
{
	json_begin("findings", "[");
	for (int i = 0; i < report->finding_count; i++)
	{
		const Finding *finding = &report->findings[i].finding;

		json_begin(NULL, "{");
		put_text("code", finding->code);
		put_text("node", report->findings[i].node->name);
		put_text("message", finding->message);
		put_text("command", finding->command);
		put_text("cause", finding->cause);
		put_text("database", finding->database);
		json_end("}");
	}
	json_end("]");
}

static void
put_node(const Node *node)
{
	const Answer *answer = &node->answer;
	bool has_answered = answer->error == NULL;

	json_begin(NULL, "{");
	put_text("node", node->name);
	put_text("source", node->entry != NULL ? "citus" : "hosts");
	put_text("role", node_role(node));
	put_text("system_identifier", has_answered ? answer->system_identifier : NULL);
	put_text("same_as", node->same_as != NULL ? node->same_as->name : NULL);
	put_text("error", answer->error);
	if (has_answered)
		put_json("report", format("%.*s", (int) strcspn(answer->document, "\n"), answer->document));
	else
		put_null("report");
	json_end("}");
}

void
print_cluster_json(const ClusterReport *report)
{
	json_begin(NULL, "{");
	put_flag("healthy", report->finding_count == 0);
	put_text("verdict", verdict_name(report->verdict));
	put_findings(report);
	json_begin("nodes", "[");
	for_each_node(node, report->nodes)
	{
		put_node(node);
	}
	json_end("]");
	put_omissions("not_seen", &report->omissions);
	json_end("}\n");
}

/* Returns the text of a family so far, which is empty if it is new. */
static PQExpBuffer
find_family(FamilyList *families, const char *name)
{
	for (int i = 0; i < families->count; i++)
		if (strcmp(families->items[i].name, name) == 0)
			return families->items[i].text;
	*append_item(families->items, families->count) = (Family){name, scratch_buffer()};
	return families->items[families->count - 1].text;
}

/* Takes metrics as prometheus.c prints them, and adds the node's label to each sample. */
static void
add_metrics(FamilyList *families, const Node *node, const char *metrics)
{
	const char *label = format("node=%s", metric_label(address_name(node->address)));
	PQExpBuffer family = NULL;
	bool is_new = false;

	for (const char *line = metrics; *line != '\0'; line += strcspn(line, "\n") + 1)
	{
		int length = (int) strcspn(line, "\n") + 1;
		int name = (int) strcspn(line, "{ ");
		bool has_labels = line[name] == '{';

		if (strncmp(line, HELP_START, strlen(HELP_START)) == 0)
		{
			const char *start = line + strlen(HELP_START);

			family = find_family(families, format("%.*s", (int) strcspn(start, " "), start));
			is_new = family->len == 0;
		}
		Assert(family != NULL && line[length - 1] == '\n');
		if (line[0] != '#')
			appendPQExpBuffer(family, "%.*s{%s%c%.*s", name, line, label, has_labels ? ',' : '}',
							  length - name - has_labels, line + name + has_labels);
		else if (is_new)
			appendBinaryPQExpBuffer(family, line, length);
	}
}

static const char *
gauge(const char *name, const char *help, const char *labels, int value)
{
	return format(HELP_START "pg_upkeep_%1$s %2$s\n# TYPE pg_upkeep_%1$s gauge\n"
							 "pg_upkeep_%1$s%3$s %4$d\n",
				  name, help, labels, value);
}

static void
add_node(FamilyList *families, const Node *node)
{
	bool has_answered = node->answer.error == NULL;

	add_metrics(families, node, gauge("node_up", "1 if the node was checked.", "", has_answered));
	if (!has_answered)
		return;
	add_metrics(families, node,
				gauge("node_role", "1 for the role that the node has.",
					  format("{role=\"%s\"}", node_role(node)), 1));
	add_metrics(families, node, node->answer.document);
}

/* Three entries with one name are two findings, but only one time series. */
static bool
repeats_earlier(const ClusterReport *report, const NodeFinding *found)
{
	for (const NodeFinding *earlier = report->findings; earlier < found; earlier++)
		if (strcmp(earlier->finding.code, found->finding.code) == 0 &&
			strcmp(earlier->node->name, found->node->name) == 0)
			return true;
	return false;
}

void
print_cluster_metrics(const ClusterReport *report)
{
	FamilyList families = {0};

	fputs(gauge("cluster_healthy", "1 if neither the cluster nor any node has findings.", "",
				report->finding_count == 0),
		  stdout);
	fputs(gauge("cluster_not_seen", "Number of notes on nodes that may have been missed.", "",
				report->omissions.count),
		  stdout);
	for (int i = 0; i < report->finding_count; i++)
		if (!repeats_earlier(report, &report->findings[i]))
			add_metrics(&families, report->findings[i].node,
						gauge("cluster_finding", "1 for each finding about a node.",
							  format("{code=\"%s\"}", report->findings[i].finding.code), 1));
	for_each_node(node, report->nodes)
	{
		if (node->same_as == NULL)
			add_node(&families, node);
	}
	for (int i = 0; i < families.count; i++)
		fputs(families.items[i].text->data, stdout);
}
