/*
 * details.h
 *	  Reads the details of the notable tables.
 */
#ifndef UPKEEP_STATUS_GATHER_DETAILS_H
#define UPKEEP_STATUS_GATHER_DETAILS_H

#include "pqexpbuffer.h"

#include "status/facts/facts.h"

/*
 * Looks at the tables from this position on, which are those of one database, and may
 * reorder them.  On failure it notes an omission and returns false.
 */
extern bool read_details(Facts *facts, PGconn *connection, const Database *database, int first,
						 bool are_all_notable);

/* Points the details at their tables.  Call this once the list of tables has stopped moving. */
extern void settle_details(Facts *facts);

/* Appends to a list that is separated by commas, for an array in a query. */
extern void add_oid(PQExpBuffer oids, Oid oid);

#endif
