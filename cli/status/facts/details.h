/*
 * details.h
 *	  What is read only of the notable tables: those that are large, old or much
 *	  changed, that are being vacuumed, or that the user named.
 */
#ifndef UPKEEP_STATUS_FACTS_DETAILS_H
#define UPKEEP_STATUS_FACTS_DETAILS_H

#include "catalog/due.h"

/* Tables smaller than this raise no finding by their share of dead rows alone. */
#define NOTABLE_BYTES (8 * 1024 * 1024)

/* A smaller table is still notable with this many rows, dead or live. */
#define NOTABLE_ROWS 10000

/* A table is long overdue at this multiple of the age at which autovacuum must freeze it. */
#define LONG_OVERDUE_FACTOR 2

/* A table's own storage, or its TOAST table.  Times are the server's, and UNKNOWN for never. */
typedef struct Part
{
	const Storage *storage;
	bool is_toast;
	const char *options; /* those that autovacuum applies, or NULL */
	double catalog_rows; /* reltuples, which is negative before the first VACUUM or ANALYZE */
	Dueness dueness;
	double vacuumed_at;
} Part;

/* Without statistics, or the right to see them, the three after the alignment are UNKNOWN. */
typedef struct Column
{
	int length; /* negative if it varies */
	int alignment;
	double null_share;
	int width;
	double distinct; /* as pg_stats has it */
	bool is_hidden;
	bool merges_duplicates; /* it is in an index, and both that and its type allow this */
} Column;

/* The columns of a table or an index.  They are read only for the largest tables. */
typedef struct Shape
{
	Column *columns;
	int count;
} Shape;

typedef struct TableIndex
{
	Oid oid;
	const char *schema; /* in UTF-8 where that is possible, and so is the name */
	const char *name;
	const char *file; /* as the server's errors name it, or NULL */
	const char *method;
	const char *options;
	int64 pages;
	double catalog_rows;
	bool is_on_toast;
	bool is_valid;
	bool is_ready; /* it is kept up to date, and so vacuumed */
	bool is_partial;
	bool can_reject_rows; /* it is unique, or computes an expression or a predicate */
	bool is_exclusion;
	bool identifies_rows; /* as the primary key or the replica identity */
	Shape shape;
} TableIndex;

typedef struct Details
{
	int position; /* of the table among the facts' tables */
	const Table *table;
	Part heap;
	Part toast;
	bool is_shared;
	bool is_logged_table; /* neither unlogged nor a materialized view */
	bool has_pg_repack;	  /* in its database */
	Shape shape;
	double analyzed_at;
	double autoanalyzed_at;
	double scanned_at;	 /* UNKNOWN too before PostgreSQL 16 */
	TableIndex *indexes; /* in the order of their OIDs */
	int index_count;
} Details;

/* A table with partitions or children.  Its names are in UTF-8 where that is possible. */
typedef struct Parent
{
	const Database *database;
	const char *schema;
	const char *name;
	bool is_partitioned;
	int64 rows;			  /* in all below it */
	double analyzed_rows; /* as of its last analysis, or negative without one */
} Parent;

#endif
