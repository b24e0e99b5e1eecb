/*
 * situation.c
 *	  What a rescue knows of the server, as of its latest reading.
 */
#include "postgres_fe.h"

#include "base/display.h"
#include "base/layout.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "catalog/temporary.h"
#include "rescue/situation.h"

Situation
read_situation(Server *server, int64 target_age)
{
	Situation situation = {.server = server, .target = {target_age, target_age}};

	if (target_age == UNKNOWN)
		situation.target = (Target){Min(server->freeze_max_age, OLDEST_DEFAULT_TARGET),
									Min(server->multixact_freeze_max_age, OLDEST_DEFAULT_TARGET)};
	refresh_ages(&situation);
	renew_goal(&situation);
	return situation;
}

/*
 * The holders are not read again, so their ages are moved on here.  A holder that
 * is younger than the target is taken for an ordinary transaction that will soon
 * end, and keeps its age.
 */
void
refresh_ages(Situation *situation)
{
	Ages before = situation->ages;

	situation->ages = read_ages(situation->server);
	read_members(situation->server, &situation->ages, &situation->omissions);
	for (int i = 0; i < situation->holders.count; i++)
	{
		Holder *holder = &situation->holders.items[i];

		if (holder->xid_age > situation->target.xid_age)
			holder->xid_age += (uint32) (situation->ages.next_xid - before.next_xid);
		if (holder->mxid_age > 0)
			holder->mxid_age += (uint32) (situation->ages.next_mxid - before.next_mxid);
	}
}

void
renew_goal(Situation *situation)
{
	situation->goal = goal_line(&situation->ages, situation->target);
}

void
find_holders(Situation *situation)
{
	Server *server = situation->server;

	situation->holders = read_holders(server, &situation->omissions);
	for (int i = 0; i < situation->ages.database_count; i++)
	{
		const Database *database = &situation->ages.databases[i];
		PGconn *connection;

		if (!is_database_behind(&situation->ages, database, situation->goal) ||
			(connection = visit_database(server, database, &situation->omissions).connection) ==
				NULL)
			continue;
		read_temporary_holders(server, connection, database, &situation->ages, &situation->holders,
							   &situation->omissions);
		PQfinish(connection);
	}
	rank_holders(&situation->holders, &situation->ages);
}

Line
reachable_goal(const Situation *situation)
{
	return reachable_line(&situation->ages, &situation->holders, situation->goal);
}

bool
read_tables_behind(Situation *situation, const Database *database, Line line, TableList *tables)
{
	PGconn *connection =
		visit_database(situation->server, database, &situation->omissions).connection;
	bool was_read =
		connection != NULL &&
		read_tables(situation->server, connection, database,
					format("%s OR %s", behind_condition("c", line), behind_condition("t", line)),
					tables, &situation->omissions);

	PQfinish(connection);
	return was_read;
}

void
note_closed_database(Situation *situation, const Database *database)
{
	Assert(is_database_closed(database));
	note_omission(&situation->omissions,
				  format("Database %s, XID age %s. %s", shown_identifier(database->name),
						 format_count(database->xid_age), closed_database_note(database)),
				  NULL);
}

void
print_danger(const Ages *ages)
{
	if (are_writes_refused(ages))
		say(emphasized(describe_refusal_of_writes(ages)));
	else
		say("The server accepts writes.");
	say(format("Limits: XID age %s (%s), multixact age %s (%s), members %s%s.",
			   format_count(ages->xid_age), format_percent(ages->xid_age, STOP_AGE),
			   format_count(ages->mxid_age), format_percent(ages->mxid_age, STOP_AGE),
			   ages->members_estimated && ages->members > 0 ? "about " : "",
			   ages->members == UNKNOWN ? "unknown" : format_members(ages, ages->members)));
}
