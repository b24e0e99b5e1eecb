/*
 * screen.c
 *	  A cluster's report for people: the verdict and the first thing to do, then a line
 *	  for each node, then the other findings.
 */
#include "postgres_fe.h"

#include "base/layout.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/cluster/screen.h"
#include "status/print/verdict.h"

/* The note that the rest does not fit takes one row, and the cursor another. */
#define FOOT_ROWS 2

/* A holder's command may have several lines. */
static void
print_finding(const NodeFinding *found)
{
	const char *line = found->finding.command;

	print_paragraph("  ! ", found->finding.message);
	while (line != NULL && *line != '\0')
	{
		int length = (int) strcspn(line, "\n");

		print_commands(format("%.*s", length, line), NULL, found->finding.database);
		line += length + (line[length] == '\n');
	}
}

static void
print_first_action(const ClusterReport *report)
{
	int unreachable = 0;

	for_each_node(node, report->nodes)
	{
		unreachable += node->answer.error != NULL;
	}
	print_line(format("%s (%s%s%s)", emphasized(verdict_title(report->verdict)),
					  format_counted(report->nodes.count, "node"),
					  report->is_from_citus ? " of Citus" : "",
					  unreachable > 0 ? format(", %d unreachable", unreachable) : ""));
	if (report->finding_count > 0)
		print_finding(&report->findings[0]);
}

static void
print_nodes(const ClusterReport *report)
{
	Grid grid = {0};

	add_grid_row(&grid, "Nodes", "role", "XID age", "lag", "engine", "findings");
	for_each_node(node, report->nodes)
	{
		const Answer *answer = &node->answer;

		if (node->same_as != NULL || answer->error != NULL)
			add_grid_row(&grid, node->name, node->same_as != NULL ? "repeated" : "unreachable");
		else
			add_grid_row(&grid, node->name, node_role(node), format_count(answer->xid_age),
						 answer->is_standby ? format_duration(answer->lag_seconds) : "-",
						 answer->has_engine ? "yes" : "no", format_count(answer->finding_count));
	}
	print_line("");
	print_grid(&grid);
}

static void
print_other_findings(const ClusterReport *report)
{
	int top = report->settings->top;

	if (report->finding_count > 1)
		print_heading("Other findings");
	for (int i = 1; i < report->finding_count && i <= top; i++)
		print_finding(&report->findings[i]);
	print_rest(report->finding_count - 1, top);
}

/* Points to the first node whose own report says more than this one. */
static void
print_way_on(const ClusterReport *report)
{
	const Node *chosen = NULL;

	for (int i = 0; i < report->finding_count && chosen == NULL; i++)
		if (report->findings[i].finding.cause != NULL)
			chosen = report->findings[i].node;
	for_each_node(node, report->nodes)
	{
		if (chosen == NULL && node->answer.omission_count > 0)
			chosen = node;
	}
	if (chosen == NULL)
		return;
	print_line("");
	print_line(chosen->answer.finding_count > 0 ?
				   "A node's own report has all of its findings:" :
				   "Some things could not be seen, which a node's own report lists:");
	print_line(format("  %s", suggest_command(&chosen->options, "status", NULL)));
}

/* The verdict stays in sight, as it does in the report on one server. */
void
print_cluster_screen(const ClusterReport *report)
{
	int rows = terminal_rows(stdout);
	bool is_watched = report->settings->watch_seconds > 0 && rows > FOOT_ROWS;
	int room = rows - (is_watched ? FOOT_ROWS : 1);

	begin_page(is_watched ? room : 0);
	print_first_action(report);
	print_nodes(report);
	print_other_findings(report);
	print_omissions(&report->omissions, "Not seen");
	print_way_on(report);

	if (end_page() <= room || rows == 0)
		return;
	print_line(is_watched ? "The rest does not fit. Run it without --watch to see all." : "");
	if (!is_watched)
		print_first_action(report);
}
