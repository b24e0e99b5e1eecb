/*
 * temporary.h
 *	  Finds the temporary tables that hold back a database's age, and their
 *	  sessions.
 */
#ifndef UPKEEP_CATALOG_TEMPORARY_H
#define UPKEEP_CATALOG_TEMPORARY_H

#include "catalog/holders.h"

/* Adds one holder for each temporary schema of the database that the connection is in. */
extern void read_temporary_holders(const Server *server, PGconn *connection,
								   const Database *database, const Ages *ages, HolderList *holders,
								   Omissions *omissions);

#endif
