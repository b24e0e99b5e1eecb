/*
 * named.h
 *	  Finds the table that --table names.
 */
#ifndef UPKEEP_STATUS_GATHER_NAMED_H
#define UPKEEP_STATUS_GATHER_NAMED_H

#include "status/facts/facts.h"

/* Gives a condition for read_tables.  If there is no such table, it sets the error of the facts. */
extern const char *look_up_table(Facts *facts, PGconn *connection, const char *name);

#endif
