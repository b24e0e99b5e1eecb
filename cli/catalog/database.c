/*
 * database.c
 *	  One database of the cluster, and connecting to it.
 */
#include "postgres_fe.h"

#include "base/quote.h"
#include "base/scratch.h"
#include "catalog/database.h"

bool
is_database_closed(const Database *database)
{
	return database->is_invalid || !database->allows_connections;
}

const char *
closed_database_note(const Database *database)
{
	if (database->is_invalid)
		return "Half dropped, and left out of the limits. DROP DATABASE finishes the job.";
	if (!database->allows_connections)
		return "Refuses connections. Autovacuum freezes it, even when turned off.";
	return NULL;
}

Dialed
visit_database(Server *server, const Database *database, Omissions *omissions)
{
	const char *name = shown_identifier(database->name);
	Dialed dialed = {NULL, OBSTACLE_OTHER, "permission denied"};
	int pid;

	if (is_database_closed(database))
		return dialed;
	if (database->may_connect)
		dialed = reach_database(server, database->name, InvalidOid, PATIENCE_FULL, &pid);
	if (dialed.connection == NULL)
		note_omission(
			omissions, format("Database %s could not be reached: %s.", name, dialed.error),
			database->may_connect ? NULL :
									grant_to_role(server, format("CONNECT ON DATABASE %s", name)));
	return dialed;
}
