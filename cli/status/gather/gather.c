/*
 * gather.c
 *	  Reads the facts from the server.  It changes nothing, and takes no transaction
 *	  ID.
 *
 * The databases are visited between the two readings of the sample, so that the
 * sample adds no time on a large cluster.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "base/units.h"
#include "catalog/engine.h"
#include "catalog/temporary.h"
#include "client/query.h"
#include "client/rows.h"
#include "engine_facts.h"
#include "status/gather/gather.h"

/* While we wait for longer than this for the end of the sample, the connection is closed. */
#define LONGEST_IDLE_SECONDS 2

/* If no commit was replayed since the server started, the last one is at least as old as that. */
static const char standby_query[] =
	"SELECT EXISTS (SELECT FROM pg_stat_wal_receiver),"
	" greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn()) - pg_last_wal_replay_lsn(),"
	" greatest(extract(epoch FROM now() -"
	" coalesce(pg_last_xact_replay_timestamp(), pg_postmaster_start_time())), 0),"
	" current_setting('recovery_prefetch', true)";

/*
 * Checks that the view is the extension's.  Anyone could make another, and have us
 * run their code.
 */
static const char prefetch_view_query[] =
	"SELECT has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')"
	" FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
	" JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = (c.tableoid, c.oid, 'e')"
	" JOIN pg_extension e ON e.oid = d.refobjid"
	" WHERE (e.extname, n.nspname, c.relname) = ('" UPKEEP_NAME "', 'upkeep', 'prefetch')";

static const char prefetch_query[] = "SELECT state, distance_bytes, blocks_seen, blocks_requested,"
									 " reads_issued FROM upkeep.prefetch";

static const char ring_query[] =
	"SELECT pg_size_bytes(current_setting('vacuum_buffer_usage_limit'))"
	" / 1024, current_setting('fsync')::bool";

/* The prefetcher works only if the library is preloaded, and then its setting has this context. */
static const char prefetcher_query[] =
	"SELECT FROM pg_settings WHERE name = '" UPKEEP_PREFETCH_SETTING "'"
	" AND setting = 'on' AND context = 'postmaster'";

/* Marks the facts as useless, and returns false for the caller to pass on. */
static bool
give_up(Facts *facts, const char *error)
{
	facts->error = format(STATE_ERROR, error);
	facts->hint = STATE_HINT;
	return false;
}

/* LOAD would tell for sure whether the engine is there, but it changes the session. */
static Availability
find_engine(const Server *server)
{
	EngineSetting setting;
	const char *error;

	if (server->options->engine == ENGINE_OFF)
		return AVAILABILITY_OFF;
	if (!server->features.engine)
		return AVAILABILITY_NONE;
	if ((setting = read_engine_setting(server, server->connection)) != ENGINE_NOT_LOADED)
		return setting == ENGINE_ENABLED || server->options->engine == ENGINE_ON ?
				   AVAILABILITY_LOADED :
				   AVAILABILITY_OFF;
	if (server->is_superuser &&
		PQntuples(run_query(server, server->connection,
							"SELECT FROM pg_available_extensions() WHERE name = '" UPKEEP_NAME "'",
							&error)) > 0)
		return AVAILABILITY_LOADABLE;
	return AVAILABILITY_NONE;
}

/* A standby that has replayed all that it received has no lag, however old its last commit is. */
static bool
read_standby(Facts *facts)
{
	Standby *standby = &facts->standby;
	const Server *server = facts->server;
	const char *error;
	Row row = first_row(run_query(server, server->connection, standby_query, &error));

	if (row.result == NULL)
		return give_up(facts, error);
	standby->is_streaming = next_flag(&row);
	standby->lag_bytes = next_number(&row);
	standby->lag_seconds = next_real(&row);
	standby->recovery_prefetch = next_text(&row);
	if (!standby->is_streaming)
		standby->lag_bytes = UNKNOWN;
	else if (standby->lag_bytes == 0)
		standby->lag_seconds = 0;
	return true;
}

static void
read_prefetch(Facts *facts, PGconn *connection)
{
	const Server *server = facts->server;
	Standby *standby = &facts->standby;
	const char *error;
	Row row = first_row(run_query(server, connection, prefetch_view_query, &error));

	if (PQntuples(row.result) == 0)
		return;
	if (!next_flag(&row))
	{
		note_omission(&facts->omissions, "The state of pg_upkeep's prefetcher is hidden.",
					  grant_to_role(server, "pg_monitor"));
		return;
	}
	row = first_row(run_query(server, connection, prefetch_query, &error));
	if (row.result == NULL)
		note_omission(&facts->omissions,
					  format("The state of pg_upkeep's prefetcher could not be read: %s.", error),
					  NULL);
	else if (PQntuples(row.result) > 0)
	{
		standby->prefetch_state = next_text(&row);
		standby->distance_bytes = next_number(&row);
		standby->blocks_seen = next_number(&row);
		standby->blocks_requested = next_number(&row);
		standby->reads_issued = next_number(&row);
	}
}

/* Returns whether the database's tables were read. */
static bool
read_database(Facts *facts, Server *server, const Database *database)
{
	Dialed dialed = visit_database(server, database, &facts->omissions);
	PGconn *connection = dialed.connection;
	bool was_read;

	if (connection == NULL)
	{
		/*
		 * Being refused may be the site's policy, and then is no finding.  A
		 * timeout or a fault is one, and so is a refusal by the database that has
		 * just let us in.
		 */
		if (dialed.obstacle == OBSTACLE_SILENCE || dialed.obstacle == OBSTACLE_FAULT ||
			(database->oid == server->route.entry_oid && !is_database_closed(database)))
			facts->unread = database;
		return false;
	}
	was_read = read_tables(server, connection, database, "c.relkind <> 'p'", &facts->tables,
						   &facts->omissions);
	if (!was_read)
		facts->unread = database;

	/* The temporary tables that a standby sees belong to the primary's sessions. */
	if (!server->is_standby)
		read_temporary_holders(server, connection, database, &facts->ages, &facts->holders,
							   &facts->omissions);
	else if (facts->standby.prefetch_state == NULL)
		read_prefetch(facts, connection);
	PQfinish(connection);
	return was_read;
}

static bool
read_cluster(Facts *facts)
{
	const Server *server = facts->server;
	const char *error;

	if (!try_read_ages(server, &facts->ages, &error))
		return give_up(facts, error);
	if (server->options->engine == ENGINE_ON && facts->engine == AVAILABILITY_NONE)
	{
		facts->error = "--engine=on, but the engine is not loaded and this role cannot load it";
		facts->hint = ENGINE_MISSING_HINT;
		return false;
	}
	read_members(server, &facts->ages, &facts->omissions);
	facts->holders = read_holders(server, &facts->omissions);
	return !server->is_standby || read_standby(facts);
}

/* Without an earlier reading, this waits for the end of the sample and takes a second. */
static bool
take_readings(Facts *facts, Server *server, double sample_seconds, Reading since)
{
	double end = facts->ages.read_at + sample_seconds;
	Ages later = facts->ages;
	const char *error;

	if (since.at == 0)
	{
		since = reading_of(&facts->ages);
		if (end > clock_seconds() + LONGEST_IDLE_SECONDS)
			release_cluster_connection(server);
		while (clock_seconds() < end)
			pause_until(end);
		if (sample_seconds > 0 && !try_read_ages(server, &later, &error))
			return give_up(facts, error);
	}
	facts->first_reading = since;
	facts->last_reading = reading_of(&later);
	return true;
}

static void
read_last_activity(Facts *facts)
{
	facts->activity_seconds = clock_seconds() - facts->ages.read_at;
	facts->last_activity = read_activity(facts->server);
	if (facts->last_activity.error != NULL)
		note_omission(&facts->omissions,
					  format("Running vacuums could not be read: %s.", facts->last_activity.error),
					  NULL);
	if (!facts->server->sees_all_sessions)
		note_omission(
			&facts->omissions,
			"The state of other roles' sessions and the progress of their vacuums are hidden.",
			grant_to_role(facts->server, "pg_read_all_stats"));
}

/* These facts serve only for advice, so a query that fails is passed over. */
static void
read_costly_settings(Facts *facts)
{
	const Server *server = facts->server;
	const char *error;

	if (does_ring_matter(facts))
	{
		Row row = first_row(run_query(server, server->connection, ring_query, &error));

		facts->ring_kilobytes = next_number(&row);
		facts->has_fsync = next_flag(&row);
	}
	if (does_prefetch_matter(facts))
	{
		PGresult *result = run_query(server, server->connection, prefetcher_query, &error);

		facts->lacks_prefetcher = result != NULL && PQntuples(result) == 0;
	}
}

Facts
gather_facts(Server *server, const StatusSettings *settings, Reading since)
{
	Facts facts = {.server = server, .engine = find_engine(server)};
	const char *error;

	facts.first_activity = read_activity(server);
	if (!read_cluster(&facts))
		return facts;
	facts.has_tables = scratch_zeroed(facts.ages.database_count * sizeof(bool));
	for (int i = 0; i < facts.ages.database_count; i++)
		facts.has_tables[i] = read_database(&facts, server, &facts.ages.databases[i]);
	rank_holders(&facts.holders, &facts.ages);

	if (!take_readings(&facts, server, settings->sample_seconds, since))
		return facts;
	read_last_activity(&facts);
	read_costly_settings(&facts);

	/* If the server went down meanwhile, what we could not read must not pass for health. */
	if (run_query(server, server->connection, "SELECT 1", &error) == NULL)
		give_up(&facts, error);
	return facts;
}
