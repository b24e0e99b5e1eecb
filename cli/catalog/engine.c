/*
 * engine.c
 *	  What the program knows of the engine: whether it is there, and which tables it
 *	  takes.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "catalog/engine.h"
#include "client/query.h"
#include "client/rows.h"
#include "engine_facts.h"

/* We ask pg_settings, since current_setting also answers if the library is not loaded. */
EngineSetting
read_engine_setting(const Server *server, PGconn *connection)
{
	const char *error;
	Row row = first_row(run_query(
		server, connection,
		"SELECT setting FROM pg_settings WHERE name = '" UPKEEP_ENABLED_SETTING "'", &error));

	if (PQntuples(row.result) != 1)
		return ENGINE_NOT_LOADED;
	return strcmp(next_text(&row), "on") == 0 ? ENGINE_ENABLED : ENGINE_DISABLED;
}

bool
has_engine_setting(const Server *server, PGconn *connection, const char *name)
{
	const char *error;

	return PQntuples(run_query(server, connection,
							   format("SELECT FROM pg_settings WHERE name = '%s'", name),
							   &error)) == 1;
}

bool
engine_takes(const Table *table)
{
	return table->is_heap && !table->is_catalog;
}

int
engine_workers(const Server *server, const Table *table, int64 pages)
{
	if (!engine_takes(table))
		return 0;
	return (int) Min(pages * server->block_size / DEFAULT_MIN_PARALLEL_BYTES, PG_INT16_MAX);
}
