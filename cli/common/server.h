/*
 * server.h
 *	  Connections to one server, and what we know of it and of our role.
 */
#ifndef UPKEEP_SERVER_H
#define UPKEEP_SERVER_H

#include "libpq-fe.h"

#include "common/compat.h"
#include "common/options.h"

/* Something that we could not see or do, and the statement that would help, or NULL. */
typedef struct Gap
{
	const char *what;
	const char *remedy;
} Gap;

typedef struct Server
{
	const CommonOptions *options;
	char *password;

	/*
	 * For what concerns the whole cluster.  It converts no text, because the
	 * names in shared catalogs have no one encoding.
	 */
	PGconn *connection;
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
 * Both exit on failure.  With any_database, the server is what matters and the
 * user need not name a database.
 */
extern void connect_server(Server *server, const CommonOptions *options, bool any_database);
extern void read_server_facts(Server *server);

/* The same server again, with text in UTF-8.  On failure: NULL, and a printable error. */
extern PGconn *connect_database(Server *server, const char *database, const char **error);

extern void note_gap(Server *server, const char *what, const char *remedy);
extern const char *grant_to_role(const Server *server, const char *privilege);
extern void print_gaps(const Server *server, const char *heading);

#endif
