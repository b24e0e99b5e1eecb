/*
 * eligibility.h
 *	  The one rule for which tables the engine takes.
 */
#ifndef UPKEEP_COMMAND_ELIGIBILITY_H
#define UPKEEP_COMMAND_ELIGIBILITY_H

#include "catalog/pg_class.h"
#include "utils/relcache.h"

/* Judges a row of pg_class, for which no lock is needed.  The gate judges the open table again. */
extern bool eligibility_admits(const FormData_pg_class *class);

/* Judges an open table.  Under VERBOSE, it says why the table is left to stock. */
extern bool eligibility_leaves_to_stock(Relation table, uint32 options);

#endif
