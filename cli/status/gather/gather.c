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
#include "status/gather/details.h"
#include "status/gather/gather.h"
#include "status/gather/named.h"
#include "status/gather/processes.h"
#include "status/gather/replay.h"
#include "status/gather/shapes.h"
#include "status/gather/views.h"

/* While we wait for longer than this for the end of the sample, the connection is closed. */
#define LONGEST_IDLE_SECONDS 2

/* The looks at what vacuums and replay wait for fill at most this much of the sample's end. */
#define LONGEST_WATCH_SECONDS 1.0

/*
 * The prefetcher works only if the library is preloaded, and then its setting has this
 * context.  The last two may hold a password, so we only ask whether they are set.
 */
static const char parameters_query[] =
	"SELECT name, setting, source FROM pg_settings WHERE name LIKE 'autovacuum%'"
	" OR name LIKE 'recovery%' OR name LIKE 'vacuum%' OR name LIKE '" UPKEEP_NAME ".sched%'"
	" OR (name, context) = ('" UPKEEP_PREFETCH_SETTING "', 'postmaster')"
	" OR name IN ('allow_alter_system', 'checkpoint_timeout', 'fsync', 'hot_standby_feedback',"
	" '" EARLY_SETTING "',"
	" 'max_standby_streaming_delay', 'track_counts', 'wal_level', 'wal_receiver_timeout')"
	" UNION ALL SELECT name, CASE WHEN setting = '' THEN '' ELSE 'set' END, source"
	" FROM pg_settings WHERE name IN ('primary_conninfo', 'restore_command')";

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

static bool
read_parameters(Facts *facts)
{
	const Server *server = facts->server;
	const char *error;
	PGresult *result = run_query(server, server->connection, parameters_query, &error);

	for_each_row(row, result)
	{
		Parameter *parameter = append_item(facts->parameters.items, facts->parameters.count);

		parameter->name = next_text(&row);
		parameter->value = next_text(&row);
		parameter->source = next_text(&row);
	}
	return result != NULL || give_up(facts, error);
}

/* With --table, this reads only that table, or its partitions. */
static bool
read_its_tables(Facts *facts, PGconn *connection, const Database *database, const char *named)
{
	int first = facts->tables.count;
	int first_details = facts->details_count;
	bool has_family = false;
	const char *condition = named != NULL ? look_up_table(facts, connection, named) : "true";

	if (!read_tables(facts->server, connection, database,
					 format("c.relkind <> 'p' AND %s", condition), &facts->tables,
					 &facts->omissions) ||
		!read_details(facts, connection, database, first, named != NULL))
		return false;
	if (facts->server->is_standby)
		return true;
	read_shapes(facts, connection, database, first_details);
	for (int i = first; i < facts->tables.count; i++)
		has_family |=
			OidIsValid(facts->tables.items[i].parent) || facts->tables.items[i].has_children;
	if (has_family)
		read_parents(facts, connection, database, condition);
	return true;
}

/* Only a preloaded library counts its work, and only one that knows of early passes. */
static bool
is_work_counted(const Facts *facts)
{
	return !facts->server->is_standby &&
		   find_parameter(&facts->parameters, UPKEEP_PREFETCH_SETTING) != NULL &&
		   find_parameter(&facts->parameters, EARLY_SETTING) != NULL;
}

/* Returns whether the database's tables were read. */
static bool
read_database(Facts *facts, Server *server, const Database *database, const char *named)
{
	bool is_wanted = named == NULL || database->oid == server->route.entry_oid;
	PGconn *connection;
	Dialed dialed;
	bool was_read;

	if (!is_wanted && !are_views_missing(facts))
		return false;
	dialed = visit_database(server, database, &facts->omissions);
	if ((connection = dialed.connection) == NULL)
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
	if (are_views_missing(facts))
		read_views(facts, connection);
	was_read = is_wanted && read_its_tables(facts, connection, database, named);
	if (is_wanted && !was_read)
		facts->unread = database;

	/* The temporary tables that a standby sees belong to the primary's sessions. */
	if (!server->is_standby && named == NULL)
		read_temporary_holders(server, connection, database, &facts->ages, &facts->holders,
							   &facts->omissions);
	PQfinish(connection);
	return was_read;
}

static bool
read_cluster(Facts *facts, bool has_table)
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
	if (server->is_standby && has_table)
	{
		facts->error = "--table needs the primary, as a standby keeps no counters of rows";
		facts->hint = "Connect to the primary.";
		return false;
	}
	read_members(server, &facts->ages, &facts->omissions);
	if (server->is_standby && !read_replay(facts, &facts->standby.first, &error))
		return give_up(facts, error);
	return read_parameters(facts);
}

/* The sample ends with some looks at what vacuums and replay are waiting for. */
static void
pass_sample(Facts *facts, Server *server, double seconds)
{
	double end = facts->ages.read_at + seconds;
	bool has_work = server->is_standby || facts->first_activity.count > 0;
	double idle_until = has_work ? end - LONGEST_WATCH_SECONDS : end;

	if (idle_until > clock_seconds() + LONGEST_IDLE_SECONDS)
		release_cluster_connection(server);
	while (clock_seconds() < idle_until)
		pause_until(idle_until);
	if (has_work && server->sees_all_sessions)
		watch_waits(facts, end);
	while (clock_seconds() < end)
		pause_until(end);
}

/* With an earlier reading, the rates need no sample, but running work still does. */
static bool
take_readings(Facts *facts, Server *server, double sample_seconds, Reading since)
{
	Ages later = facts->ages;
	const char *error;

	if (since.at == 0)
	{
		since = reading_of(&facts->ages);
		pass_sample(facts, server, sample_seconds);
		if (sample_seconds > 0 && !try_read_ages(server, &later, &error))
			return give_up(facts, error);
	}
	else if (server->is_standby || facts->first_activity.count > 0)
		pass_sample(facts, server, Min(sample_seconds, LONGEST_WATCH_SECONDS));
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

/* Holders are read last, so that no transaction is blamed that has ended meanwhile. */
static void
add_holders(Facts *facts)
{
	HolderList *holders = &facts->holders;
	HolderList more = read_holders(facts->server, &facts->omissions);

	for (int i = 0; i < more.count; i++)
		*append_item(holders->items, holders->count) = more.items[i];
	holders->is_incomplete |= more.is_incomplete;
	rank_holders(holders, &facts->ages);
}

Facts
gather_facts(Server *server, const StatusSettings *settings, Reading since)
{
	Facts facts = {.server = server, .engine = find_engine(server)};
	const char *error;
	Row row;

	facts.first_activity = read_activity(server);
	if (!read_cluster(&facts, settings->table != NULL))
		return facts;
	facts.work.is_wanted = settings->table == NULL && is_work_counted(&facts);
	facts.has_tables = scratch_zeroed(facts.ages.database_count * sizeof(bool));
	for (int i = 0; i < facts.ages.database_count && facts.error == NULL; i++)
		facts.has_tables[i] =
			read_database(&facts, server, &facts.ages.databases[i], settings->table);
	settle_details(&facts);
	note_missing_views(&facts);

	if (facts.error != NULL || !take_readings(&facts, server, settings->sample_seconds, since))
		return facts;
	read_last_activity(&facts);
	read_processes(&facts);
	if (server->is_standby && !read_standby(&facts, &error))
		give_up(&facts, error);
	add_holders(&facts);

	/* If the server went down meanwhile, what we could not read must not pass for health. */
	row = first_row(
		run_query(server, server->connection, "SELECT extract(epoch FROM now())", &error));
	if (row.result == NULL)
		give_up(&facts, error);
	facts.now = next_real(&row);
	return facts;
}
