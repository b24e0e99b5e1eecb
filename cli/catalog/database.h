/*
 * database.h
 *	  One database of the cluster, and connecting to it.
 */
#ifndef UPKEEP_CATALOG_DATABASE_H
#define UPKEEP_CATALOG_DATABASE_H

#include "base/omissions.h"
#include "client/server.h"

/* In pg_database, this connection limit marks a database whose DROP was interrupted. */
#define INVALID_DATABASE_LIMIT "-2"

typedef struct Database
{
	Oid oid;
	const char *name;
	int64 xid_age;
	int64 mxid_age;
	bool is_invalid; /* DROP DATABASE was interrupted; the server leaves it out of its limits */
	bool allows_connections;
	bool may_connect;
} Database;

/* Whether no role at all can connect to the database. */
extern bool is_database_closed(const Database *database);

/* For a closed database, says why it is closed and what becomes of its age.  Otherwise NULL. */
extern const char *closed_database_note(const Database *database);

/* Connects, or says what was in the way.  That is noted too, unless the database is closed. */
extern Dialed visit_database(Server *server, const Database *database, Omissions *omissions);

#endif
