/*
 * settings.h
 *	  The command line of pg_upkeep vacuum, and the VACUUM options that it means.
 */
#ifndef UPKEEP_VACUUM_SETTINGS_H
#define UPKEEP_VACUUM_SETTINGS_H

#include "run/limits.h"
#include "vacuum/names.h"

typedef enum VacuumOrder
{
	ORDER_URGENT,
	ORDER_SIZE
} VacuumOrder;

typedef struct VacuumSettings
{
	CommonOptions common;

	/* Which tables. */
	bool all_databases;
	const char *maintenance_database;
	const char *database_pattern; /* known once we have tried it as a name; or NULL */
	GivenNames excluded_databases;
	GivenNames tables;
	GivenNames excluded_tables;
	GivenNames schemas;
	GivenNames excluded_schemas;
	int64 min_xid_age;
	int64 min_mxid_age;
	bool missing_stats_only;
	bool due;
	bool this_node;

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
	Limits limits;
	bool cancel_autovacuum;
	bool give_way;
	bool skip_standby;
	bool dry_run;
	bool prints_json;
	bool quiet; /* also with JSON */
	bool verbose;
} VacuumSettings;

/* Exits on bad input. */
extern void read_vacuum_settings(int argc, char **argv, VacuumSettings *settings);
extern bool wants_analysis(const VacuumSettings *settings);
extern bool wants_forecast(const VacuumSettings *settings);
extern bool has_many_databases(const VacuumSettings *settings);

/* The text for the parentheses of a VACUUM, or with analyze_only, of an ANALYZE. */
extern const char *statement_options(const VacuumSettings *settings, const Server *server,
									 bool analyze_only);

#endif
