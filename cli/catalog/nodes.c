/*
 * nodes.c
 *	  What a server knows of the other servers of its cluster.
 *
 * Every role may read pg_dist_node.  We never read pg_dist_authinfo: its passwords
 * and certificates are Citus's own, and not the user's.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "catalog/ages.h"
#include "catalog/nodes.h"
#include "client/query.h"
#include "client/rows.h"

static const char citus_nodes_query[] =
	"SELECT current_database(), nodename, nodeport, groupid,"
	" (SELECT groupid FROM pg_dist_local_group) AS own, noderole = 'primary', hasmetadata"
	" FROM pg_dist_node ORDER BY groupid, noderole, nodeid";

/*
 * A sender with a database serves logical replication, and one whose client replays
 * nothing serves a backup.  An unprivileged role can tell the latter only by its name.
 */
static const char followers_query[] =
	"SELECT count(*), string_agg(r.application_name || coalesce(' at ' || host(r.client_addr), ''),"
	" ', ' ORDER BY r.application_name, pid)"
	" FROM pg_stat_replication r JOIN pg_stat_activity a USING (pid) WHERE a.datid IS NULL"
	" AND CASE WHEN r.state IS NULL THEN r.application_name NOT IN ('pg_basebackup', 'pg_receivewal')"
	" ELSE r.replay_lsn IS NOT NULL END";

static const char *
add_citus_nodes(const Server *server, PGconn *connection, CitusNodeList *nodes)
{
	const char *error;
	PGresult *result =
		run_query(server, connection, "SELECT FROM pg_extension WHERE extname = 'citus'", &error);

	if (PQntuples(result) > 0)
		result = run_query(server, connection, citus_nodes_query, &error);
	for_each_row(row, result)
	{
		CitusNode *node = append_item(nodes->items, nodes->count);

		node->database = next_text(&row);
		node->host = next_text(&row);
		node->port = next_text(&row);
		node->group = next_number(&row);
		node->readers_group = next_number(&row);
		node->is_primary = next_flag(&row);
		node->knows_its_group = next_flag(&row);
	}
	return result != NULL ? NULL : error;
}

/* The server's own report names the databases that do not let us in. */
const char *
read_citus_nodes(Server *server, bool everywhere, CitusNodeList *nodes)
{
	const char *error;
	Ages ages;

	if (!server->has_citus)
		return NULL;
	if ((error = add_citus_nodes(server, server->connection, nodes)) != NULL || !everywhere)
		return error;
	if (!try_read_ages(server, &ages, &error))
		return error;

	error = NULL;
	for (int i = 0; i < ages.database_count && error == NULL; i++)
	{
		PGconn *connection;

		if (ages.databases[i].oid == server->route.entry_oid)
			continue;
		connection = visit_database(server, &ages.databases[i], &(Omissions){0}).connection;
		if (connection != NULL)
			error = add_citus_nodes(server, connection, nodes);
		PQfinish(connection);
	}
	return error;
}

const char *
read_followers(const Server *server, Followers *followers)
{
	const char *error;
	Row row = first_row(run_query(server, server->connection, followers_query, &error));

	if (row.result == NULL)
		return error;
	followers->count = next_number(&row);
	followers->names = followers->count > 0 ? printable(next_text(&row)) : NULL;
	return NULL;
}

const char *
read_system_identifier(const Server *server)
{
	const char *error;
	Row row = first_row(run_query(server, server->connection,
								  "SELECT system_identifier FROM pg_control_system()", &error));

	return next_text(&row);
}
