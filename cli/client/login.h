/*
 * login.h
 *	  Makes a command's first connection, and learns what the server and our role
 *	  are.
 */
#ifndef UPKEEP_CLIENT_LOGIN_H
#define UPKEEP_CLIENT_LOGIN_H

#include "client/server.h"

/*
 * Exits on failure.  With any_database, the command concerns the whole cluster, so
 * the user need not name a database.  No connection converts text: see encoding.h.
 */
extern void connect_server(Server *server, const CommonOptions *options, bool any_database);

/*
 * Does the same, but if that connection fails it tries the other options, unless they
 * are NULL, as for any_database.  Returns whether the first options led to the server.
 */
extern bool connect_server_or(Server *server, const CommonOptions *options, bool any_database,
							  const CommonOptions *others);

/*
 * Connects as for any_database, but returns a printable error instead of exiting, or else
 * NULL.  It never prompts.  The password may be NULL.
 */
extern const char *try_connect_server(Server *server, const CommonOptions *options, char *password,
									  bool *needs_password);

/*
 * These return NULL, or a printable error.  connect_server_anew accepts whichever
 * server answers now, so the caller must check that it is the right one.
 */
extern const char *connect_server_anew(Server *server, const CommonOptions *options);
extern const char *read_server_facts(Server *server);

#endif
