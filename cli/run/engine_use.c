/*
 * engine_use.c
 *	  Finds out whether the engine really ran.
 *
 * A loaded engine may still do nothing: it leaves some tables to stock VACUUM, and
 * another extension may keep a statement to itself.  But the engine counts its
 * tables in a setting.  A pooler may give us a backend that others have used, so we
 * look for a rise of that count.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "base/units.h"
#include "client/query.h"
#include "client/rows.h"
#include "engine_facts.h"
#include "run/engine_use.h"

/* Returns UNKNOWN without the library, and with release 0.1.0, which kept no count. */
static int64
read_count(EngineUse *use, const Server *server, PGconn *connection)
{
	size_t mark = scratch_mark();
	const char *error;
	Row row = first_row(run_statement(
		server, connection,
		"SELECT pg_catalog.current_setting('" UPKEEP_TABLES_VACUUMED_SETTING "', true)", &error));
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

void
miss_engine_count(EngineUse *use)
{
	use->was_interrupted = true;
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
