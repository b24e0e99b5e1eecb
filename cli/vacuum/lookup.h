/*
 * lookup.h
 *	  What the names that the user gave mean in one database.
 */
#ifndef UPKEEP_VACUUM_LOOKUP_H
#define UPKEEP_VACUUM_LOOKUP_H

#include "catalog/database.h"
#include "catalog/reach.h"
#include "vacuum/settings.h"

/* What has become of one name, over all the databases so far. */
typedef struct NameResult
{
	bool was_found;
	bool has_failed; /* and that has been reported */
	bool is_literal; /* it has wildcards, but some database has that very name */
} NameResult;

/* Each array has one element for each name in the settings' list of that name. */
typedef struct NameResults
{
	NameResult *tables;
	NameResult *schemas;
	NameResult *excluded_schemas;
	NameResult *excluded_tables;
} NameResults;

/* A table that --table leads to. */
typedef struct Named
{
	Oid oid;
	WordList columns; /* in the database's encoding */
} Named;

/* The state of the search for tables in one database. */
typedef struct Lookup
{
	const Server *server;
	const VacuumSettings *settings;
	Omissions *omissions;
	const Database *database;
	PGconn *connection;
	Reach reach;
	Named *named; /* in the order of their OIDs */
	int named_count;
	const char *exclusion; /* an SQL condition on c of pg_class */
} Lookup;

extern NameResults begin_name_results(const VacuumSettings *settings);

/*
 * A text that is a name in one database must not be a pattern in another.  So if any
 * has wildcards, call find_literal_names for each database before looking any up.
 */
extern bool has_any_wildcards(const VacuumSettings *settings);
extern void find_literal_names(const Lookup *lookup, const NameResults *results);

/* These give SQL arrays of OIDs. */
extern const char *look_up_excluded_tables(const Lookup *lookup, NameResult *results);
extern const char *look_up_schemas(const Lookup *lookup, const GivenNames *schemas,
								   NameResult *results);
extern const char *look_up_tables(Lookup *lookup, const GivenNames *tables, NameResult *results);

/* After look_up_tables: the list of columns for a table's statement, or "" for all. */
extern const char *named_columns(const Lookup *lookup, Oid table);

/*
 * Reports the names that no database had, and returns whether all were found.
 * It exits if nothing should be done because of them.
 */
extern bool check_names(const VacuumSettings *settings, const NameResults *results,
						const Omissions *omissions);

#endif
