/*
 * databases.h
 *	  The databases that the user means.
 */
#ifndef UPKEEP_VACUUM_DATABASES_H
#define UPKEEP_VACUUM_DATABASES_H

#include "catalog/ages.h"
#include "vacuum/settings.h"

typedef struct DatabaseList
{
	const Database **items;
	int count;
} DatabaseList;

/*
 * Makes the first connection.  If the name of the database turns out to be a pattern,
 * it moves that to the settings' database_pattern.  Exits on failure.
 */
extern void connect_first_database(Server *server, VacuumSettings *settings);

/* Exits if a pattern is not valid, or matches no database. */
extern DatabaseList choose_databases(Server *server, const VacuumSettings *settings,
									 const Ages *ages);

#endif
