/*
 * shapes.h
 *	  Reads what housekeeping needs: columns, sizes of indexes, and partitioned tables.
 */
#ifndef UPKEEP_STATUS_GATHER_SHAPES_H
#define UPKEEP_STATUS_GATHER_SHAPES_H

#include "status/facts/facts.h"

/* The details from this position on are those of the database.  A failure is only an omission. */
extern void read_shapes(Facts *facts, PGconn *connection, const Database *database, int first);

/* The condition is on c, as for read_tables. */
extern void read_parents(Facts *facts, PGconn *connection, const Database *database,
						 const char *condition);

#endif
