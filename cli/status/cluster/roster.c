/*
 * roster.c
 *	  Which nodes there are: those of the user's list, or those of Citus's catalog.
 *
 * A list of several hosts is taken as it is, since the addresses in the catalog may not
 * work from here.  There is no third source.  The addresses in pg_stat_replication are
 * those of any client with the REPLICATION attribute, and are never connected to.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "status/cluster/roster.h"

static void
add_node(NodeList *nodes, const Examiner *examiner, Address address, const CitusNode *entry)
{
	Node *node = append_item(nodes->items, nodes->count);

	node->address = address;
	node->name = printable(address_name(address));
	node->entry = entry;
	node->options = options_for_address(&examiner->settings->common, &examiner->hosts, address,
										entry != NULL ? entry->database : NULL);
}

/* Through a tunnel, the address of the host that we asked may be that of another group's node. */
static bool
has_address(NodeList nodes, Address address, bool is_hosts_group)
{
	const char *name = address_name(address);

	for_each_node(node, nodes)
	{
		if ((node->entry != NULL || is_hosts_group) &&
			strcmp(address_name(node->address), name) == 0)
			return true;
	}
	return false;
}

/* The server that was asked has an entry too, often under a name that works only there. */
static void
add_citus_nodes(NodeList *nodes, const Examiner *examiner, const Answer *answer)
{
	for (int i = 0; i < answer->citus_nodes.count; i++)
	{
		const CitusNode *entry = &answer->citus_nodes.items[i];
		Address address = {entry->host, "", entry->port};
		bool is_hosts_group = entry->group == entry->readers_group;
		bool is_itself = is_hosts_group && entry->is_primary && !answer->is_standby;

		if (!is_itself && !has_address(*nodes, address, is_hosts_group))
			add_node(nodes, examiner, address, entry);
	}
}

NodeList
find_nodes(Roster *roster, const Examiner *examiner, double until)
{
	NodeList nodes = {0};
	PQExpBuffer written;

	for (int i = 0; i < examiner->hosts.count; i++)
		add_node(&nodes, examiner, examiner->hosts.items[i], NULL);
	if (nodes.count > 1)
		return nodes;

	if ((written = ask_for_nodes(examiner, &nodes.items[0], until)) != NULL)
	{
		destroyPQExpBuffer(roster->last_answer);
		roster->last_answer = must_have(createPQExpBuffer());
		appendBinaryPQExpBuffer(roster->last_answer, written->data, written->len);
	}
	if (roster->last_answer != NULL)
	{
		Answer answer = receive_answer(roster->last_answer);

		add_citus_nodes(&nodes, examiner, &answer);
	}
	return nodes;
}
