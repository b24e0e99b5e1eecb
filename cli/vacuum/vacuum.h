/*
 * vacuum.h
 *	  pg_upkeep vacuum: settings.c and names.c read the command line.  selection.c
 *	  finds the tables, with lookup.c for those that are named, statistics.c for
 *	  those that were never analyzed, and families.c for how they are related.
 *	  planner.c turns them into tasks, and vacuum.c runs those and sums up.
 */
#ifndef UPKEEP_VACUUM_H
#define UPKEEP_VACUUM_H

#include "common/tables.h"

typedef enum VacuumOrder
{
	ORDER_URGENT,
	ORDER_SIZE
} VacuumOrder;

typedef struct GivenName
{
	const char *text;		/* as in SQL */
	const char *whole_list; /* if commas set it apart from others */
	WordList columns;		/* of a table, as in SQL */
	bool was_found;			/* in some database */
	bool has_failed;		/* in some database, and that has been reported */
} GivenName;

typedef struct GivenNames
{
	GivenName *items;
	int count;
} GivenNames;

typedef struct VacuumSettings
{
	CommonOptions common;

	/* Which tables. */
	bool all_databases;
	const char *maintenance_database;
	GivenNames tables;
	GivenNames schemas;
	GivenNames excluded_schemas;
	int64 min_xid_age;
	int64 min_mxid_age;
	bool missing_stats_only;

	/* What is done to them. */
	bool analyze;
	bool analyze_only; /* also when in stages */
	bool analyze_in_stages;
	bool full;
	bool freeze;
	bool disable_page_skipping;
	bool force_index_cleanup;
	bool no_index_cleanup;
	bool no_process_main;
	bool no_process_toast;
	bool no_truncate;
	bool skip_locked;
	const char *buffer_usage_limit;

	/* How. */
	int jobs;
	int workers; /* or UNKNOWN for the server's setting */
	VacuumOrder order;
	double time_limit;
	bool cancel_autovacuum;
	bool give_way;
	bool dry_run;
	bool quiet;
	bool verbose;
} VacuumSettings;

/* A table that --table leads to. */
typedef struct Named
{
	Oid oid;
	WordList columns; /* in the database's encoding */
} Named;

/* A visit to one database, to find its tables. */
typedef struct Lookup
{
	Server *server;
	VacuumSettings *settings;
	const Database *database;
	PGconn *connection;
	Named *named; /* in the order of their OIDs */
	int named_count;
	const char *excluded_schemas; /* an SQL array, or NULL */
} Lookup;

/* A table, and the columns that the user named with it or with its parent. */
typedef struct Selected
{
	const Table *table;
	const char *columns;	 /* with the parentheses, or "" */
	bool is_overdue;		 /* old enough for an anti-wraparound autovacuum */
	struct Selected *parent; /* if that is selected too, and its statement could reach this table */

	/* If some of a family can only be reached through a parent: that parent, in all of them. */
	struct Selected *head;
	int64 family_pages; /* of a head */
	bool is_hypertable; /* TimescaleDB's, and so the head of its chunks */

	bool skips_rough_stages; /* they might replace good statistics, its own or a partition's */
	bool is_above_excluded;	 /* its ANALYZE cannot be kept from partitions in an excluded schema */
	int parent_task;		 /* for planner.c */
} Selected;

typedef struct Selection
{
	Selected **items;
	int count;
	int databases_read;
	int databases_missed;
	int most_workers; /* the highest max_parallel_maintenance_workers of those databases */
} Selection;

/* settings.c */
extern void read_vacuum_settings(int argc, char **argv, VacuumSettings *settings);
extern bool wants_analysis(const VacuumSettings *settings);
extern const char *statement_options(const VacuumSettings *settings, const Server *server,
									 bool analyze_only);

/* names.c.  The value may be a list.  Exits on bad input. */
extern void add_names(GivenNames *names, const char *option, const char *value,
					  bool may_have_columns);

/* lookup.c.  The first two give SQL arrays of OIDs. */
extern const char *look_up_schemas(const Lookup *lookup, GivenNames *schemas);
extern const char *look_up_tables(Lookup *lookup, GivenNames *tables);
extern const char *named_columns(const Lookup *lookup, Oid table);

/* Reports the names that no database had.  Exits if nothing should be done because of them. */
extern bool check_names(const Server *server, const VacuumSettings *settings);

/* statistics.c.  The first is for read_relations, and the second gives OIDs. */
extern const char missing_statistics_condition[];
extern const char hidden_statistics_query[];

/* families.c.  Takes one database's tables, and reorders them.  On failure it notes a gap. */
extern bool relate_tables(const Lookup *lookup, Selected **tables, int count);

/* selection.c.  In the order in which they should run. */
extern Selection select_tables(Server *server, VacuumSettings *settings, const Ages *ages);

#endif
