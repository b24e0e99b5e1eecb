/*
 * needs.h
 *	  What --due leaves of the work on each table.
 */
#ifndef UPKEEP_VACUUM_NEEDS_H
#define UPKEEP_VACUUM_NEEDS_H

#include "catalog/due.h"
#include "vacuum/lookup.h"

typedef struct Need
{
	bool vacuum;
	bool analysis;
	bool freeze;		/* a plain VACUUM would leave it as old as it is */
	const char *reason; /* a word or two, or NULL without --due */
} Need;

/*
 * Returns one element for each table.  Without --due, each needs all that the
 * command asks for.  On failure it notes an omission and returns NULL.
 */
extern Need *find_needs(const Lookup *lookup, const Ages *ages, const TableList *tables);

#endif
