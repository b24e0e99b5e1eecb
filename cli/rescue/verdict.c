/*
 * verdict.c
 *	  Judges the rescue by the ages that the server now has, and names what is left.
 *
 * A VACUUM that ends without error proves nothing.  It only warns of a table
 * that it may not touch, and says nothing if the age did not move.
 */
#include "postgres_fe.h"

#include "common/activity.h"
#include "common/display.h"
#include "common/layout.h"
#include "common/query.h"
#include "common/quote.h"
#include "common/scratch.h"
#include "common/units.h"
#include "rescue/rescue.h"

#define MOST_LISTED 10
#define POLL_MICROSECONDS 50000
#define SLOWEST_POLL_MICROSECONDS 1000000

/* With a longer autovacuum_naptime, the user is better off with a prompt. */
#define LONGEST_NAPTIME_AWAITED 300
#define SPARE_SECONDS 5

/*
 * The server keeps its limits in memory.  They lag behind pg_database for a
 * moment when autovacuum moves an age, and until the next VACUUM when the
 * oldest database is dropped.  With autovacuum off, this also starts a worker.
 */
void
refresh_limits(const Rescue *rescue)
{
	const char *error;

	run_statement(&rescue->server, rescue->server.connection, horizon_statement(&rescue->server),
				  &error);
}

/* The gaps that this notes would be in memory that does not last. */
static void
peek_at_members(Server *server, Ages *ages)
{
	Gap *gaps = server->gaps;
	int gap_count = server->gap_count;

	server->gap_count = 0;
	read_members(server, ages);
	server->gaps = gaps;
	server->gap_count = gap_count;
}

/* May run amid the work, so it neither exits nor keeps anything. */
void
watch_for_writes(void *argument)
{
	Rescue *rescue = argument;
	Server *server = &rescue->server;
	const char *error;
	Ages ages;

	if (!try_read_ages(server, &ages, &error))
		return;
	if (!rescue->writes_refused)
	{
		/* Applications can use up the room sooner than the next round makes more. */
		rescue->writes_refused = exhausted_resource(&ages) != NULL;
		if (rescue->writes_refused)
			say(emphasized(format("Writes are refused now: the server has run out of %s.",
								  exhausted_resource(&ages))));
		return;
	}
	if (rescue->ages.members >= rescue->ages.member_limit)
	{
		if (ages.mxid_age >= rescue->ages.mxid_age && ages.mxid_age > 0)
			return;
		peek_at_members(server, &ages);
		if (ages.members == UNKNOWN)
			return;
	}
	if (exhausted_resource(&ages) != NULL)
		return;

	refresh_limits(rescue);
	rescue->writes_refused = false;
	say(emphasized(format("Writes are back after %s, with room for %s transactions.",
						  format_duration(clock_seconds() - rescue->started_at),
						  format_count(STOP_AGE - ages.xid_age))));
}

static bool
is_forbidden(const Table *table)
{
	return !table->may_vacuum || !table->may_use_schema;
}

/* Is it behind only for want of access, and old enough that autovacuum will come by itself? */
static bool
is_left_to_autovacuum(Rescue *rescue, const Database *database, Line line)
{
	const Server *server = &rescue->server;
	TableList tables = {0};

	if (!is_database_behind(rescue, database, line) ||
		(database->xid_age <= server->freeze_max_age &&
		 database->mxid_age <= server->multixact_freeze_max_age &&
		 rescue->ages.members <= MEMBERS_DUE))
		return false;
	if (!read_tables_behind(rescue, database, line, &tables))
		return true;
	for (int i = 0; i < tables.count; i++)
		if (!is_forbidden(&tables.items[i]))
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
look_at_awaited(const Rescue *rescue, const Awaited *awaited, Line line, bool *is_busy)
{
	Rescue now = *rescue;
	Activity activity = read_activity(&rescue->server);
	int behind = 0;

	now.ages = read_ages(&rescue->server);
	for (int i = 0; i < now.ages.database_count; i++)
		behind += is_awaited(awaited, now.ages.databases[i].name) &&
				  is_database_behind(&now, &now.ages.databases[i], line);
	*is_busy = false;
	for (int i = 0; i < activity.count; i++)
		*is_busy |=
			activity.items[i].is_autovacuum && is_awaited(awaited, activity.items[i].database);
	return behind;
}

static void
await_databases(Rescue *rescue, const Awaited *awaited, Line line, double patience)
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
		behind = look_at_awaited(rescue, awaited, line, &is_busy);
		watch_for_writes(rescue);
		if (behind < before)
			give_up_at = clock_seconds() + patience;
		scratch_release(mark);
	}
}

/* template0 is the usual case.  Opening it to connections would take a transaction ID. */
void
wait_for_autovacuum(Rescue *rescue)
{
	Line line = reachable_line(rescue, rescue->goal);
	Awaited awaited = {0};
	double naptime;
	Row row;

	for (int i = 0; i < rescue->ages.database_count && !is_interrupted(); i++)
		if (is_left_to_autovacuum(rescue, &rescue->ages.databases[i], line))
			*append_item(awaited.databases, awaited.count) = &rescue->ages.databases[i];
	if (awaited.count == 0)
		return;

	row = first_row(require_query(&rescue->server, "SELECT setting FROM pg_settings"
												   " WHERE name = 'autovacuum_naptime'"));
	if ((naptime = next_real(&row)) > LONGEST_NAPTIME_AWAITED)
		return;
	say(format("Waiting for autovacuum, which alone can finish database %s%s. It comes within %s.",
			   shown_identifier(awaited.databases[0]->name),
			   awaited.count > 1 ? format(" and %d more", awaited.count - 1) : "",
			   format_duration(naptime)));
	refresh_limits(rescue);
	await_databases(rescue, &awaited, line, 2 * naptime + SPARE_SECONDS);
}

static const char *
why_table_is_left(const Rescue *rescue, const Table *table, Line line)
{
	bool heap_is_behind = is_behind(rescue, table->heap.xid_age, table->heap.mxid_age, line);
	const Attempt *attempt =
		find_attempt(rescue, table->database, heap_is_behind ? table->heap.oid : table->toast.oid);

	if (is_forbidden(table))
		return "this role may not vacuum it; a superuser or autovacuum must";
	if (attempt != NULL && attempt->task->problem != NULL)
		return attempt->task->problem;
	if (attempt == NULL || attempt->task->state != TASK_DONE)
		return "it was not reached";
	if (table_mxid_age(table) > (uint32) (rescue->ages.next_mxid - line.mxid))
		return "VACUUM ran, but its multixact age stayed; end old transactions, prepared ones too";
	return "VACUUM ran, but its age stayed; its access method may not advance it";
}

bool
note_if_closed(Server *server, const Database *database)
{
	const char *note = closed_database_note(database);

	if (note != NULL)
		note_gap(server,
				 format("Database %s, XID age %s. %s", shown_identifier(database->name),
						format_count(database->xid_age), note),
				 NULL);
	return note != NULL;
}

static void
note_leftovers(Rescue *rescue, const Database *database, Line line)
{
	Server *server = &rescue->server;
	const char *name = shown_identifier(database->name);
	TableList tables = {0};

	if (!note_if_closed(server, database) && read_tables_behind(rescue, database, line, &tables) &&
		tables.count == 0)
		note_gap(server,
				 format("Database %s has no old table left, but its own age did not move. "
						"Run rescue again.",
						name),
				 NULL);

	/* What went wrong matters more than what was not allowed. */
	for (int pass = 0, listed = 0; pass < 2; pass++)
		for (const Table *table = tables.items; table < tables.items + tables.count; table++)
			if (is_forbidden(table) == pass && listed++ < MOST_LISTED)
				note_gap(server,
						 format("%s, XID age %s: %s.", shown_table_name(table),
								format_count(table_xid_age(table)),
								why_table_is_left(rescue, table, line)),
						 is_forbidden(table) ? grant_for_table(server, table) : NULL);
	if (tables.count > MOST_LISTED)
		note_gap(server,
				 format("%s more in database %s.", format_count(tables.count - MOST_LISTED), name),
				 NULL);
}

int
give_verdict(Rescue *rescue)
{
	const Ages *ages = &rescue->ages;
	bool is_safe;

	watch_for_writes(rescue);
	refresh_ages(rescue);
	is_safe = !is_any_database_behind(rescue, rescue->goal) && !is_member_space_unknown(ages) &&
			  ages->members <= ages->member_limit / 2;

	if (!is_safe && !is_interrupted())
	{
		Line line;

		find_holders(rescue);
		line = reachable_line(rescue, rescue->goal);
		for (int i = 0; i < ages->database_count; i++)
			if (is_database_behind(rescue, &ages->databases[i], line))
				note_leftovers(rescue, &ages->databases[i], line);
		print_holders_behind(rescue, rescue->goal, "In the way of the target age");
	}
	print_gaps(&rescue->server, is_safe ? "Not seen" : "Left");

	putchar('\n');
	if (is_safe)
		say(emphasized(format("Safe: the oldest database has XID age %s and multixact age %s.",
							  format_count(ages->xid_age), format_count(ages->mxid_age))));
	else
	{
		say(emphasized(is_interrupted() ? "Interrupted. Run rescue again to go on from here." :
										  "Not safe yet."));
		describe_danger(rescue);
	}
	return is_safe ? EXIT_CLEAN : EXIT_FINDINGS;
}
