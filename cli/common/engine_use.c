/*
 * engine_use.c
 *	  Finds out whether the engine really ran.
 *
 * That it is loaded proves nothing: it leaves some tables to stock, and another
 * extension may keep a statement to itself.  But it counts its tables in a
 * setting.  A pooler may give us a used backend, so only a rise of that counts.
 */
#include "postgres_fe.h"

#include "common/engine_use.h"
#include "common/query.h"
#include "common/scratch.h"
#include "common/units.h"

/* UNKNOWN without the library, and with that of release 0.1.0. */
static int64
read_count(EngineUse *use, const Server *server, PGconn *connection)
{
	size_t mark = scratch_mark();
	const char *error;
	Row row = first_row(run_statement(
		server, connection, "SELECT pg_catalog.current_setting('pg_upkeep.tables_vacuumed', true)",
		&error));
	int64 count = row.result != NULL ? next_number(&row) : UNKNOWN;

	scratch_release(mark);
	use->may_be_missing |= count == UNKNOWN;
	return count;
}

int64
begin_watching_engine(EngineUse *use, const Server *server, PGconn *connection,
					  bool has_own_backend)
{
	use->may_be_missing |= !has_own_backend;
	return has_own_backend ? read_count(use, server, connection) : UNKNOWN;
}

void
look_for_engine(EngineUse *use, const Server *server, PGconn *connection, int64 count)
{
	if (count != UNKNOWN && !use->was_seen)
		use->was_seen = read_count(use, server, connection) > count;
}

const char *
describe_engine_use(const EngineUse *use)
{
	if (use->was_seen)
		return use->may_be_missing ?
				   "Some of the work was done with the pg_upkeep engine, but not every session had it "
				   "for certain." :
				   "The work was done with the pg_upkeep engine.";
	return use->may_be_missing || use->was_interrupted ?
			   "Whether the engine ran could not be seen." :
			   "The work was done with stock VACUUM (the engine took none of these tables).";
}
