/*
 * tables.h
 *	  The tables of one database: their ages, sizes and dead rows.
 */
#ifndef UPKEEP_CATALOG_TABLES_H
#define UPKEEP_CATALOG_TABLES_H

#include "catalog/database.h"

/* A table's own storage, or its TOAST table. */
typedef struct Storage
{
	Oid oid; /* InvalidOid without a TOAST table, and then the rest is zero */
	int64 xid_age;
	int64 mxid_age;
	int64 pages;
	int64 visible_pages;
	int64 frozen_pages; /* 0 on servers that do not count them */
	int64 live_rows;
	int64 dead_rows;
	bool is_counted; /* the row counts go back to a VACUUM, an ANALYZE or the table's creation */
} Storage;

typedef struct Table
{
	const Database *database;
	const char *schema;
	const char *name;
	const char *shown_schema; /* in UTF-8 where that is possible; never for a statement */
	const char *shown_name;
	Storage heap;
	Storage toast;
	int index_count; /* only counted for tables that might be large */
	Oid parent;		 /* the first, if it inherits from several */
	bool is_foreign;
	bool is_partitioned;
	bool is_partition;
	bool has_children;
	bool is_beside_citus; /* its database has that extension */
	bool is_catalog;
	bool is_shared;
	bool is_heap; /* by its access method */
	bool may_vacuum;
	bool may_use_schema;
} Table;

typedef struct TableList
{
	Table *items;
	int count;
} TableList;

/*
 * Appends the tables, materialized views and partitioned tables that are not
 * temporary and that meet an SQL condition, where c is the table, t its TOAST
 * table and n its schema.  On failure it notes an omission and returns false.
 */
extern bool read_tables(const Server *server, PGconn *connection, const Database *database,
						const char *condition, TableList *tables, Omissions *omissions);

/* Does the same, but the condition must itself say which kinds of relation it wants. */
extern bool read_relations(const Server *server, PGconn *connection, const Database *database,
						   const char *condition, TableList *tables, Omissions *omissions);

extern void note_unread_tables(Omissions *omissions, const Database *database, const char *error);

/* Each of these covers the TOAST table too. */
extern int64 table_xid_age(const Table *table);
extern int64 table_mxid_age(const Table *table);
extern int64 table_pages(const Table *table);
extern int64 table_dead_pages(const Table *table); /* may be UNKNOWN */
extern int64 table_unfrozen_pages(const Table *table);

extern int64 unfrozen_pages(const Storage *storage);
extern const char *shown_table_name(const Table *table); /* database.schema.table */

/* Whether our role may name the table in a VACUUM, and the server would then process it. */
extern bool is_permitted(const Table *table);

/* The statement that would let our role vacuum the table, or NULL if there is none. */
extern const char *grant_for_table(const Server *server, const Table *table);

#endif
