/*
 * nodes.h
 *	  What a server knows of the other servers of its cluster.
 */
#ifndef UPKEEP_CATALOG_NODES_H
#define UPKEEP_CATALOG_NODES_H

#include "client/server.h"

/* A row of Citus's pg_dist_node.  A group is a primary with its standbys. */
typedef struct CitusNode
{
	const char *database; /* each database with Citus has a list of its own */
	const char *host;
	const char *port;
	int group;
	int readers_group; /* that of the server which was asked */
	bool is_primary;
	bool knows_its_group;
} CitusNode;

typedef struct CitusNodeList
{
	CitusNode *items;
	int count;
} CitusNodeList;

/* The standbys that stream from a server.  They are for display, and never to connect to. */
typedef struct Followers
{
	int count;
	const char *names; /* printable, or NULL without any */
} Followers;

/*
 * Reads the first connection's database, and with everywhere, each other one that lets us
 * in.  These two return NULL, or a printable error.
 */
extern const char *read_citus_nodes(Server *server, bool everywhere, CitusNodeList *nodes);
extern const char *read_followers(const Server *server, Followers *followers);

/* A server shares this with its standbys and its copies.  It is NULL if our role may not read it.
 */
extern const char *read_system_identifier(const Server *server);

#endif
