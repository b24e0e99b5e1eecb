/*
 * facts.c
 *	  Small questions about the facts that several files ask.
 */
#include "postgres_fe.h"

#include "base/units.h"
#include "status/facts/facts.h"

#define LARGE_TABLE_BYTES (INT64CONST(1024) * 1024 * 1024)

/* A standby that is less than one WAL segment behind counts as keeping up. */
#define NOTABLE_LAG_BYTES (16 * 1024 * 1024)

static bool
has_large_table(const Facts *facts)
{
	for (int i = 0; i < facts->tables.count; i++)
		if (pages_to_bytes(facts, table_pages(&facts->tables.items[i])) >= LARGE_TABLE_BYTES)
			return true;
	return false;
}

/* The engine chooses its own ring. */
bool
does_ring_matter(const Facts *facts)
{
	return !facts->server->is_standby && facts->server->features.buffer_usage_limit &&
		   facts->engine != AVAILABILITY_LOADED && has_large_table(facts);
}

bool
does_prefetch_matter(const Facts *facts)
{
	return facts->server->is_standby && facts->server->features.engine &&
		   facts->standby.lag_bytes >= NOTABLE_LAG_BYTES;
}

Reading
reading_of(const Ages *ages)
{
	return (Reading){ages->read_at, ages->next_xid, ages->next_mxid};
}

int64
pages_to_bytes(const Facts *facts, int64 pages)
{
	return pages == UNKNOWN ? UNKNOWN : pages * facts->server->block_size;
}

/* Estimates the member space that would stay in use if this were the oldest database. */
int64
database_members(const Facts *facts, const Database *database)
{
	const Ages *ages = &facts->ages;

	if (ages->members == UNKNOWN || database->is_invalid)
		return UNKNOWN;
	if (database->mxid_age >= ages->mxid_age)
		return ages->members;
	return (double) ages->members * Max(database->mxid_age, 0) / ages->mxid_age;
}

const char *
availability_name(Availability engine)
{
	static const char *const names[] = {
		[AVAILABILITY_NONE] = "unavailable",
		[AVAILABILITY_OFF] = "off",
		[AVAILABILITY_LOADABLE] = "loadable",
		[AVAILABILITY_LOADED] = "loaded",
	};

	return names[engine];
}
