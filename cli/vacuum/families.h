/*
 * families.h
 *	  How the selected tables of one database are related.
 */
#ifndef UPKEEP_VACUUM_FAMILIES_H
#define UPKEEP_VACUUM_FAMILIES_H

#include "catalog/tables.h"
#include "vacuum/forecast.h"

/* A table, and the columns that the user named with it or with its parent. */
typedef struct Selected
{
	/* selection.c sets these. */
	const Table *table;
	const char *columns; /* with the parentheses, or "" */
	Need need;
	Forecast forecast;
	bool is_overdue;	  /* old enough for an anti-wraparound autovacuum */
	int position;		  /* in the finished selection */
	const Spread *spread; /* if it is a distributed table or a hypertable */
	bool is_passed_on;	  /* Citus sends its statement to its shards, on every node */
	bool forgoes_only;	  /* ONLY might keep the statement from its shards or chunks */

	/* settle_overlaps sets these, and changes the need and the forecast. */
	bool is_covered;	 /* it needs no statement of its own */
	int64 covered_pages; /* of the tables that its statement covers */

	/* relate_tables sets the rest. */
	struct Selected *parent; /* if that is selected too, and its statement could reach this table */

	/*
	 * If part of a family can only be reached through a parent, one statement on
	 * that parent does the whole family.  That parent is then the "head" of every
	 * member, itself included.
	 */
	struct Selected *head;
	Forecast family_forecast;
	int64 family_pages; /* for a head, the pages of all members */

	bool skips_rough_stages; /* they might replace good statistics, its own or a partition's */
	bool is_above_excluded;	 /* its ANALYZE cannot be kept from excluded partitions */
} Selected;

/* Takes one database's tables, and reorders them.  On failure it notes an omission. */
extern bool relate_tables(const Lookup *lookup, Selected **tables, int count);

/* Searches tables that are in the order in which relate_tables leaves them.  It may give NULL. */
extern Selected *find_selected(Selected **tables, int count, Oid oid);

#endif
