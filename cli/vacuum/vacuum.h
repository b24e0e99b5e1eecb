/*
 * vacuum.h
 *	  pg_upkeep vacuum: settings.c reads the command line, selection.c finds the
 *	  tables, with statistics.c for those that were never analyzed, and vacuum.c
 *	  turns them into tasks, runs those and sums up.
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
	const char *text;	 /* as in SQL */
	const char *columns; /* of a table, with the parentheses, or "" */
	bool was_found;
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

/* A table, and the columns that the user named with it or with its parent. */
typedef struct Selected
{
	const Table *table;
	const char *columns;
	bool is_overdue; /* old enough for an anti-wraparound autovacuum */
} Selected;

typedef struct Selection
{
	Selected *items;
	int count;
	int databases_read;
	int databases_missed;
} Selection;

extern void read_vacuum_settings(int argc, char **argv, VacuumSettings *settings);
extern const char *statement_options(const VacuumSettings *settings, const Server *server,
									 bool analyze_only);

/* For read_tables. */
extern const char missing_statistics_condition[];

/* In the order in which they should run. */
extern Selection select_tables(Server *server, VacuumSettings *settings, const Ages *ages);

/* Prints an error for each name that no database had, and returns their number. */
extern int report_missing_names(const VacuumSettings *settings);

#endif
