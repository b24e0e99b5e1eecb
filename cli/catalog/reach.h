/*
 * reach.h
 *	  The tables that Citus and TimescaleDB add to a statement that names another.
 */
#ifndef UPKEEP_CATALOG_REACH_H
#define UPKEEP_CATALOG_REACH_H

#include "client/server.h"

/* With this setting off, Citus sends no statement to another node. */
#define CITUS_PROPAGATION_SETTING "citus.enable_ddl_propagation"

/* A table whose rows are kept in others: a distributed table, or else a hypertable. */
typedef struct Spread
{
	Oid table;
	bool is_distributed;
	int shards; /* on all nodes, with each copy counted */
	int remote_shards;
} Spread;

/* The second table keeps rows of the first, on this server. */
typedef struct Link
{
	Oid from;
	Oid to;
	bool is_followed; /* a statement on the first is known to process the second */
} Link;

typedef struct Reach
{
	Spread *spreads; /* in the order of their OIDs */
	int spread_count;
	Link *links; /* those from a hypertable come before those from its chunks */
	int link_count;
	bool passes_on;				 /* Citus sends the statements on to the shards */
	bool adds_chunks_after_only; /* TimescaleDB is of a release that is known to */
	bool lists_compressed;		 /* the links include the tables of compressed rows */
} Reach;

/*
 * Reads one database, and gives an empty result without these extensions.  With
 * stays_here, the statements will run with Citus's propagation off.
 */
extern bool read_reach(const Server *server, PGconn *connection, bool stays_here, Reach *reach,
					   const char **error);

/* This may give NULL. */
extern const Spread *find_spread(const Reach *reach, Oid table);

/* For an SQL array of OIDs, gives one that also has the tables which keep their rows. */
extern const char *with_linked_tables(const Reach *reach, const char *oids);

#endif
