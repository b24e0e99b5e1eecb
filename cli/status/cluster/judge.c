/*
 * judge.c
 *	  What the nodes' answers say of the cluster.  Nothing here talks to a server or prints.
 *
 * A server is known by the microsecond of its start.  A primary and its standbys are known
 * by their system identifier.  Citus nodes that were made from one image share that too,
 * so their groups tell them apart.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "status/cluster/judge.h"

#define COORDINATOR_GROUP 0

typedef void (*NodeRule)(ClusterReport *report, const Node *node);

static bool
has_answered(const Node *node)
{
	return node->answer.error == NULL;
}

/* Returns the node's group in Citus, as the node itself sees it if it can.  Or UNKNOWN. */
static int
group_of(const Node *node)
{
	if (has_answered(node) && node->answer.citus_nodes.count > 0)
		return node->answer.citus_nodes.items[0].readers_group;
	return node->entry != NULL ? node->entry->group : UNKNOWN;
}

const char *
node_role(const Node *node)
{
	if (!has_answered(node))
		return NULL;
	if (node->answer.is_standby)
		return "standby";
	if (group_of(node) == UNKNOWN)
		return "primary";
	return group_of(node) == COORDINATOR_GROUP ? "coordinator" : "worker";
}

static bool
have_one_identifier(const Node *a, const Node *b)
{
	return has_answered(a) && has_answered(b) && a->answer.system_identifier != NULL &&
		   b->answer.system_identifier != NULL &&
		   strcmp(a->answer.system_identifier, b->answer.system_identifier) == 0;
}

static bool
is_same_server(const Node *a, const Node *b)
{
	if (strcmp(a->name, b->name) == 0)
		return true;
	return has_answered(a) && has_answered(b) && a->answer.started[0] != '\0' &&
		   strcmp(a->answer.started, b->answer.started) == 0;
}

/* Whether the two should be one primary and its standbys.  A node is related to itself. */
static bool
are_related(const Node *a, const Node *b)
{
	return b->same_as == NULL && have_one_identifier(a, b) &&
		   (group_of(a) == group_of(b) || group_of(a) == UNKNOWN || group_of(b) == UNKNOWN);
}

static const Node *
find_first_relative(const ClusterReport *report, const Node *node, bool must_be_primary)
{
	for_each_node(other, report->nodes)
	{
		if (are_related(node, other) && !(must_be_primary && other->answer.is_standby))
			return other;
	}
	return NULL;
}

static int
count_unreachable(const ClusterReport *report)
{
	int count = 0;

	for_each_node(node, report->nodes)
	{
		count += !has_answered(node) && node->same_as == NULL;
	}
	return count;
}

static Finding *
add_node_finding(ClusterReport *report, const Node *node, const char *code, const char *message)
{
	NodeFinding *added = append_item(report->findings, report->finding_count);

	*added = (NodeFinding){node, {.code = code, .message = message}};
	return &added->finding;
}

static void
add_unhealthy(ClusterReport *report, const Node *node)
{
	const Finding *first = &node->answer.first;
	bool hides_refusal =
		node->answer.verdict == VERDICT_EMERGENCY && strcmp(first->code, "writes_refused") != 0;
	Finding *finding =
		add_node_finding(report, node, "node_unhealthy",
						 format("%s: %s%s", node->name, hides_refusal ? "Writes are refused. " : "",
								first->message));

	finding->cause = first->code;
	finding->command = first->command;
	finding->database = first->database;
}

/* A standby repeats its primary's emergency, which can only be ended on the primary. */
static bool
is_emergency(const Node *node)
{
	return has_answered(node) && node->answer.verdict == VERDICT_EMERGENCY &&
		   !node->answer.is_standby;
}

static void
check_emergency(ClusterReport *report, const Node *node)
{
	if (is_emergency(node))
		add_unhealthy(report, node);
}

static void
check_split_brain(ClusterReport *report, const Node *node)
{
	const Node *first = find_first_relative(report, node, true);

	if (first != NULL && first != node && !node->answer.is_standby)
		add_node_finding(
			report, node, "split_brain",
			format("%s and %s are both primaries of system %s, so their data can diverge. Unless "
				   "one is a copy that you mean to keep apart, stop the writes to it at once.",
				   first->name, node->name, node->answer.system_identifier));
}

static void
check_reach(ClusterReport *report, const Node *node)
{
	if (!has_answered(node))
		add_node_finding(report, node, "node_unreachable",
						 format("%s could not be checked: %s.", node->name, node->answer.error))
			->command = suggest_command(&node->options, "status", NULL);
}

/* A name in the catalog, such as localhost, may mean another machine here than it does there. */
static void
check_place(ClusterReport *report, const Node *node)
{
	if (has_answered(node) && node->entry != NULL && node->entry->knows_its_group &&
		(node->answer.citus_nodes.count == 0 || group_of(node) != node->entry->group))
		add_node_finding(report, node, "node_mistaken",
						 format("%s is Citus's address for group %d, but from here it leads to "
								"another server. List the nodes with -h.",
								node->name, node->entry->group));
}

/* A node that has not answered may be the primary, and is a finding already. */
static void
check_for_primary(ClusterReport *report, const Node *node)
{
	if (find_first_relative(report, node, false) == node &&
		find_first_relative(report, node, true) == NULL && count_unreachable(report) == 0)
		add_node_finding(report, node, "no_primary",
						 format("%s is a standby, and none of these nodes is its primary. Add the "
								"primary to the list, or promote a standby if it is lost.",
								node->name));
}

static void
check_primary_health(ClusterReport *report, const Node *node)
{
	if (has_answered(node) && node->answer.finding_count > 0 && !node->answer.is_standby &&
		!is_emergency(node))
		add_unhealthy(report, node);
}

static void
check_standby_health(ClusterReport *report, const Node *node)
{
	if (has_answered(node) && node->answer.finding_count > 0 && node->answer.is_standby)
		add_unhealthy(report, node);
}

/* The gravest come first. */
static const NodeRule rules[] = {
	check_emergency,   check_split_brain,	 check_reach,		   check_place,
	check_for_primary, check_primary_health, check_standby_health,
};

/*
 * Addresses do not show which sender serves which standby, so we only count.  A node that
 * has not answered may be one of them.
 */
static void
note_unlisted_standbys(ClusterReport *report, const Node *node)
{
	PQExpBuffer senders = scratch_buffer();
	int unlisted = -count_unreachable(report);

	if (find_first_relative(report, node, false) != node)
		return;
	for_each_node(other, report->nodes)
	{
		if (!are_related(node, other))
			continue;
		unlisted += other->answer.followers.count - other->answer.has_receiver;
		if (other->answer.followers.count > 0)
			appendPQExpBuffer(senders, " %s sends WAL to: %s.", other->name,
							  other->answer.followers.names);
	}
	if (unlisted > 0)
		note_omission(&report->omissions,
					  format("The list lacks %s.%s Name every node with -h.",
							 format_counted(unlisted, "standby"), senders->data),
					  NULL);
}

static bool
has_group(const ClusterReport *report, const CitusNode *wanted)
{
	for_each_node(node, report->nodes)
	{
		const CitusNodeList *seen = &node->answer.citus_nodes;

		for (int i = 0; i < seen->count && has_answered(node); i++)
			if (seen->items[i].readers_group == wanted->group &&
				strcmp(seen->items[i].database, wanted->database) == 0)
				return true;
	}
	return false;
}

/* This is for a user's list, in which a node that has not answered may be of any group. */
static void
note_unlisted_groups(ClusterReport *report, const Node *node)
{
	for (int i = 0; i < node->answer.citus_nodes.count && count_unreachable(report) == 0; i++)
	{
		const CitusNode *entry = &node->answer.citus_nodes.items[i];

		if (entry->is_primary && entry->knows_its_group && !has_group(report, entry))
			note_omission(&report->omissions,
						  format("The list lacks Citus's node %s.",
								 printable(address_name((Address){entry->host, "", entry->port}))),
						  NULL);
	}
}

/* Citus lists the coordinator only if it has been told to. */
static bool
is_coordinator_known(const ClusterReport *report)
{
	for_each_node(node, report->nodes)
	{
		const CitusNodeList *seen = &node->answer.citus_nodes;

		for (int i = 0; i < seen->count && has_answered(node); i++)
			if (seen->items[i].group == COORDINATOR_GROUP ||
				seen->items[i].readers_group == COORDINATOR_GROUP)
				return true;
	}
	return false;
}

static void
note_omissions(ClusterReport *report, const Node *node)
{
	if (node->answer.system_identifier == NULL)
		note_omission(&report->omissions,
					  "Where this role may not call pg_control_system(), a second primary or a "
					  "missing standby goes unnoticed.",
					  NULL);
	if (node->answer.doubt != NULL)
		note_omission(&report->omissions, format("%s: %s", node->name, node->answer.doubt), NULL);
	note_unlisted_standbys(report, node);
	if (!report->is_from_citus)
		note_unlisted_groups(report, node);
	if (node->answer.citus_nodes.count > 0 && !is_coordinator_known(report))
		note_omission(&report->omissions,
					  "Citus's catalog does not list the coordinator, and no node that has "
					  "answered is one. Name every node with -h.",
					  NULL);
	if (report->nodes.count == 1 && node->answer.has_citus && node->answer.citus_nodes.count == 0)
		note_omission(&report->omissions,
					  "The server has Citus, but no database that could be read lists any node.",
					  NULL);
}

/* The host that we asked may be a standby that Citus lists too, which is nobody's mistake. */
static bool
is_host_again(const Node *host, const Node *node)
{
	return node->entry != NULL && node->entry->group == node->entry->readers_group &&
		   is_same_server(host, node);
}

static NodeList
find_repeats(NodeList all)
{
	NodeList nodes = {.items = scratch_zeroed(all.count * sizeof(Node))};

	for_each_node(node, all)
	{
		if (is_host_again(all.items, node))
			continue;
		for (int i = 0; i < nodes.count && node->same_as == NULL; i++)
			if (is_same_server(&nodes.items[i], node))
				node->same_as = &nodes.items[i];
		nodes.items[nodes.count++] = *node;
	}
	return nodes;
}

ClusterReport
judge_cluster(const StatusSettings *settings, NodeList nodes)
{
	ClusterReport report = {settings, find_repeats(nodes),
							.is_from_citus = nodes.items[nodes.count - 1].entry != NULL};

	for (int i = 0; i < lengthof(rules); i++)
		for_each_node(node, report.nodes)
		{
			if (node->same_as == NULL)
				rules[i](&report, node);
		}
	for_each_node(node, report.nodes)
	{
		if (node->same_as != NULL)
			add_node_finding(&report, node, "node_repeated",
							 format("%s is the same server as %s, so a node that you meant may "
									"have gone unchecked.",
									node->name, node->same_as->name));
		else if (has_answered(node))
			note_omissions(&report, node);
		report.verdict = Max(report.verdict, node->answer.verdict);
	}
	if (report.finding_count > 0)
		report.verdict = Max(report.verdict, VERDICT_NEEDS_ATTENTION);
	return report;
}
