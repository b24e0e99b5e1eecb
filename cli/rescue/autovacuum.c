/*
 * autovacuum.c
 *	  Waits for autovacuum to finish the databases that a rescue cannot.
 *
 * template0 is the usual case.  It refuses connections, and opening it would take a
 * transaction ID.
 */
#include "postgres_fe.h"

#include "base/display.h"
#include "base/interrupt.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "catalog/activity.h"
#include "client/query.h"
#include "client/rows.h"
#include "rescue/autovacuum.h"

#define POLL_MICROSECONDS 50000
#define SLOWEST_POLL_MICROSECONDS 1000000

/* With a longer autovacuum_naptime we do not wait, and let the user decide what to do. */
#define LONGEST_NAPTIME_AWAITED 300
#define SPARE_SECONDS 5

/*
 * Whether a database is behind only in tables that we cannot reach, and is old
 * enough that autovacuum will come to it by itself.
 */
static bool
is_left_to_autovacuum(Situation *situation, const Database *database, Line line)
{
	const Server *server = situation->server;
	TableList tables = {0};

	if (!is_database_behind(&situation->ages, database, line) ||
		(!is_overdue(server, database->xid_age, database->mxid_age) &&
		 situation->ages.members <= members_due(&situation->ages)))
		return false;
	if (!read_tables_behind(situation, database, line, &tables))
		return true;
	for (int i = 0; i < tables.count; i++)
		if (is_permitted(&tables.items[i]))
			return false;
	return tables.count > 0;
}

typedef struct Awaited
{
	const Database **databases;
	int count;
} Awaited;

static bool
is_awaited(const Awaited *awaited, const char *name)
{
	for (int i = 0; i < awaited->count; i++)
		if (strcmp(awaited->databases[i]->name, name) == 0)
			return true;
	return false;
}

/* Counts the awaited databases that are still behind, and looks for autovacuum in them. */
static int
look_at_awaited(const Server *server, const Awaited *awaited, Line line, bool *is_busy)
{
	Activity activity = read_activity(server);
	Ages ages = read_ages(server);
	int behind = 0;

	for (int i = 0; i < ages.database_count; i++)
		behind += is_awaited(awaited, ages.databases[i].name) &&
				  is_database_behind(&ages, &ages.databases[i], line);
	*is_busy = false;
	for (int i = 0; i < activity.count; i++)
		*is_busy |=
			activity.items[i].is_autovacuum && is_awaited(awaited, activity.items[i].database);
	return behind;
}

static void
await_databases(const Server *server, WriteWatch *writes, const Awaited *awaited, Line line,
				double patience)
{
	double give_up_at = clock_seconds() + patience;
	long pause = POLL_MICROSECONDS;
	int behind = awaited->count;
	bool is_busy = false;

	while (behind > 0 && !is_interrupted() && (is_busy || clock_seconds() < give_up_at))
	{
		size_t mark = scratch_mark();
		int before = behind;

		pg_usleep(pause);
		pause = Min(pause + pause / 8, SLOWEST_POLL_MICROSECONDS);
		behind = look_at_awaited(server, awaited, line, &is_busy);
		watch_for_writes(writes);
		if (behind < before)
			give_up_at = clock_seconds() + patience;
		scratch_release(mark);
	}
}

void
wait_for_autovacuum(Situation *situation, WriteWatch *writes)
{
	Line line = reachable_goal(situation);
	Awaited awaited = {0};
	double naptime;
	Row row;

	for (int i = 0; i < situation->ages.database_count && !is_interrupted(); i++)
		if (is_left_to_autovacuum(situation, &situation->ages.databases[i], line))
			*append_item(awaited.databases, awaited.count) = &situation->ages.databases[i];
	if (awaited.count == 0)
		return;

	row = first_row(require_query(situation->server, "SELECT setting FROM pg_settings"
													 " WHERE name = 'autovacuum_naptime'"));
	if ((naptime = next_real(&row)) > LONGEST_NAPTIME_AWAITED)
		return;
	say(format("Waiting for autovacuum, which alone can finish database %s%s. It comes within %s.",
			   shown_identifier(awaited.databases[0]->name),
			   awaited.count > 1 ? format(" and %d more", awaited.count - 1) : "",
			   format_duration(naptime)));
	refresh_limits(situation->server);
	await_databases(situation->server, writes, &awaited, line, 2 * naptime + SPARE_SECONDS);
}
