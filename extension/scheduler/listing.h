/*
 * listing.h
 *	  Finds the tables of a database that deserve a closer look.
 */
#ifndef UPKEEP_SCHEDULER_LISTING_H
#define UPKEEP_SCHEDULER_LISTING_H

#include "nodes/pg_list.h"

#include "scheduler/records.h"

typedef struct Candidate
{
	Oid table;
	Oid owner; /* the table itself, unless it is a TOAST table */
} Candidate;

typedef struct Listing
{
	List *candidates;
	List *matched; /* the patterns of both lists that match some table */
	Leeway leeway;
} Listing;

extern Listing listing_take(Scope scope);

#endif
