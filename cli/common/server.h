/*
 * server.h
 *	  Connections to one server, and what we know of it and of our role.
 */
#ifndef UPKEEP_SERVER_H
#define UPKEEP_SERVER_H

#include "fe_utils/simple_list.h"

#include "common/compat.h"
#include "common/route.h"

/* Something that we could not see or do, and the statement that would help, or NULL. */
typedef struct Gap
{
	const char *what;
	const char *remedy;
} Gap;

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
	 * For what concerns the whole cluster.  It is NULL while we do without it, so
	 * it is only for run_query and run_statement, which open it again.
	 */
	PGconn *connection;

	/*
	 * While jobs run, we do not wait for room for that connection.  It also moves to
	 * a database where a job is at work, so that the one it began in can be dropped.
	 */
	bool jobs_are_running;
	double next_try_at;
	double retry_pause;
	const char *lodging; /* that database, or NULL for the one it began in */

	Features features;

	const char *version;
	const char *role;
	int backend_pid; /* as the server knows it, which a pooler hides from libpq */
	bool is_standby;
	bool is_superuser;
	bool sees_all_sessions;
	bool may_list_files;
	int block_size;
	int64 freeze_max_age;
	int64 multixact_freeze_max_age;

	Gap *gaps;
	int gap_count;
} Server;

/*
 * Exits on failure.  With any_database, the server is what matters and the user
 * need not name a database.  No connection converts text: see encoding.h.
 */
extern void connect_server(Server *server, const CommonOptions *options, bool any_database);

/* These return NULL, or a printable error.  The first accepts whichever server answers. */
extern const char *connect_server_anew(Server *server, const CommonOptions *options);
extern const char *read_server_facts(Server *server);

/* These are proven to reach the first connection's server.  The OID may be InvalidOid. */
extern Dialed reach_database(Server *server, const char *database, Oid oid, Patience patience,
							 int *pid);
extern PGconn *connect_database(Server *server, const char *database, const char **error);

/* Opens server->connection if it is closed or broken.  On failure: NULL, and a printable error. */
extern PGconn *cluster_connection(Server *server, const char **error);
extern void release_cluster_connection(Server *server);

/* What a command line must call a database that we have reached. */
extern const char *route_name(const Server *server, const char *database);

extern void note_gap(Server *server, const char *what, const char *remedy);
extern const char *grant_to_role(const Server *server, const char *privilege);
extern void print_gaps(const Server *server, const char *heading);

#endif
