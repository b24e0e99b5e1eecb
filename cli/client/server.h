/*
 * server.h
 *	  Connections to one server, and what we know of it and of our role.
 */
#ifndef UPKEEP_CLIENT_SERVER_H
#define UPKEEP_CLIENT_SERVER_H

#include "fe_utils/simple_list.h"

#include "base/compat.h"
#include "client/route.h"

/* This database exists for utilities, so a connection that stays there is in nobody's way. */
#define MAINTENANCE_DATABASE "postgres"

/* The pauses between tries to connect to a full server double from the first to the longest. */
#define FIRST_PAUSE_SECONDS 0.01
#define LONGEST_PAUSE_SECONDS 1.0

/* What to do if there is no room for another connection. */
typedef enum Patience
{
	PATIENCE_BRIEF, /* wait only for a backend that is about to exit */
	PATIENCE_FULL	/* give up the cluster's connection, and then wait for room */
} Patience;

typedef struct Server
{
	const CommonOptions *options; /* the user's, narrowed to the server that they led to */
	char *password;
	Route route;
	double seconds_for_room;		 /* how long PATIENCE_FULL lasts */
	SimpleStringList full_databases; /* those that we waited for in vain, and will not again */

	/*
	 * "The cluster's connection" serves the queries that concern no particular
	 * database.  It is NULL while we do without it, so pass it only to run_query
	 * and run_statement, which open it again.
	 */
	PGconn *connection;

	/*
	 * server.c alone changes these.  While jobs run, the cluster's connection moves
	 * to a database where one of them works, so that the one it began in can be
	 * dropped.
	 */
	bool jobs_are_running;
	double next_try_at;
	double retry_pause;
	const char *lodging; /* that database, or NULL for the one it began in */

	/* login.c fills in the rest. */
	Features features;
	const char *version;
	const char *role;
	int backend_pid; /* as the server knows it, which a pooler hides from libpq */
	bool is_standby;
	bool is_superuser;
	bool sees_all_sessions;
	bool may_list_files;
	bool has_citus;	   /* the library is loaded, so some database may have the extension */
	int64 promoted_at; /* in seconds since 1970, or 0 if it never was or we cannot tell */
	int block_size;
	int64 freeze_max_age;
	int64 multixact_freeze_max_age;
} Server;

/* These check that they have reached the first connection's server.  The OID may be InvalidOid. */
extern Dialed reach_database(Server *server, const char *database, Oid oid, Patience patience,
							 int *pid);
extern PGconn *connect_database(Server *server, const char *database, const char **error);

/* Opens server->connection if it is closed or broken.  On failure: NULL, and a printable error. */
extern PGconn *cluster_connection(Server *server, const char **error);
extern void release_cluster_connection(Server *server);

/* While jobs run, cluster_connection does not wait for room, as that would hold them up. */
extern void set_jobs_running(Server *server, bool are_running);

/* The connection is next opened in this database, or with NULL, in the one that it began in. */
extern void move_cluster_connection(Server *server, const char *database);

/* Returns the name by which a command line reaches a database, which may be a pool's. */
extern const char *route_name(const Server *server, const char *database);

/* The statement that gives our role a privilege. */
extern const char *grant_to_role(const Server *server, const char *privilege);

/* The size of so many of this server's pages, which may be UNKNOWN. */
extern const char *format_pages(const Server *server, int64 pages);

#endif
