/*
 * databases.c
 *	  The databases that the user means.
 *
 * Any text may be the name of a database or of a pool.  So what follows -d is a
 * pattern only if it leads nowhere as a name.
 */
#include "postgres_fe.h"

#include "base/fail.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "client/login.h"
#include "client/query.h"
#include "client/rows.h"
#include "vacuum/databases.h"
#include "vacuum/patterns.h"

void
connect_first_database(Server *server, VacuumSettings *settings)
{
	const char *name = settings->common.dbname;
	CommonOptions *elsewhere = NULL;

	if (!settings->all_databases && name != NULL && !is_connection_string(name) &&
		has_wildcards(name))
	{
		elsewhere = scratch_zeroed(sizeof(CommonOptions));
		*elsewhere = settings->common;
		elsewhere->dbname = settings->maintenance_database;
	}
	if (!connect_server_or(server, &settings->common, settings->all_databases, elsewhere))
		settings->database_pattern = name;
}

/* Returns how many databases match.  It sets the flag of each, in step with the ages. */
static int
mark_matches(Server *server, const Ages *ages, const char *option, const char *pattern, bool *flags,
			 bool value)
{
	const char *error;
	PGconn *connection = cluster_connection(server, &error);
	PGresult *result = NULL;

	if (connection != NULL)
		result = run_query(server, connection,
						   format("SELECT oid FROM pg_database d WHERE %s",
								  pattern_condition(connection, pattern, PATTERN_DATABASE)),
						   &error);
	if (result == NULL)
		fail(format("could not match %s=%s: %s", option, printable(pattern), error), PATTERN_HINT);
	for_each_row(row, result)
	{
		Oid oid = next_number(&row);

		for (int i = 0; i < ages->database_count; i++)
			if (ages->databases[i].oid == oid)
				flags[i] = value;
	}
	return PQntuples(result);
}

static bool
mark_name(const Ages *ages, const char *name, bool *flags)
{
	for (int i = 0; i < ages->database_count; i++)
		if (strcmp(ages->databases[i].name, name) == 0)
			return flags[i] = true;
	return false;
}

DatabaseList
choose_databases(Server *server, const VacuumSettings *settings, const Ages *ages)
{
	const char *pattern = settings->database_pattern;
	bool *is_chosen = scratch_zeroed(ages->database_count * sizeof(bool));
	DatabaseList databases = {0};

	if (settings->all_databases)
		memset(is_chosen, true, ages->database_count * sizeof(bool));
	else if (pattern == NULL)
	{
		Row row = first_row(require_query(server, "SELECT current_database()"));

		mark_name(ages, next_text(&row), is_chosen);
	}
	else if (!mark_name(ages, pattern, is_chosen) &&
			 mark_matches(server, ages, "--dbname", pattern, is_chosen, true) == 0)
		fail(format("no database is named or matches %s", printable(pattern)), PATTERN_HINT);

	for (int i = 0; i < settings->excluded_databases.count; i++)
	{
		const char *excluded = settings->excluded_databases.items[i].text;

		if (mark_matches(server, ages, "--exclude-database", excluded, is_chosen, false) == 0)
			report_idle_exclusion("--exclude-database", excluded, settings->full, settings->quiet);
	}

	for (int i = 0; i < ages->database_count; i++)
		if (is_chosen[i] &&
			!(has_many_databases(settings) && is_database_closed(&ages->databases[i])))
			*append_item(databases.items, databases.count) = &ages->databases[i];
	if (databases.count == 0)
		fail("every database that was asked for is excluded, or refuses connections",
			 "\"pg_upkeep status\" lists the databases.");
	return databases;
}
