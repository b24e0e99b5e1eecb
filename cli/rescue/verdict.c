/*
 * verdict.c
 *	  Judges the rescue by the ages that the server now has, and names what is left.
 *
 * A VACUUM that ends without error proves nothing.  It only warns of a table
 * that it may not touch, and says nothing if the age did not move.
 */
#include "postgres_fe.h"

#include "base/display.h"
#include "base/fail.h"
#include "base/interrupt.h"
#include "base/layout.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "rescue/removal.h"
#include "rescue/verdict.h"

static const char *
why_table_is_left(const Ages *ages, const Attempts *attempts, const Table *table, Line line)
{
	bool heap_is_behind = is_behind(ages, table->heap.xid_age, table->heap.mxid_age, line);
	const Attempt *attempt = find_attempt(attempts, table->database,
										  heap_is_behind ? table->heap.oid : table->toast.oid);

	if (!is_permitted(table))
		return "this role may not vacuum it; a superuser or autovacuum must";
	if (attempt != NULL && attempt->task->problem != NULL)
		return attempt->task->problem;
	if (attempt == NULL || attempt->task->state != TASK_DONE)
		return "it was not reached";
	if (table_mxid_age(table) > line_mxid_age(ages, line))
		return "VACUUM ran, but its multixact age stayed; end old transactions, prepared ones too";
	return "VACUUM ran, but its age stayed; its access method may not advance it";
}

static void
note_leftovers(Situation *situation, const Attempts *attempts, const Database *database, Line line)
{
	Omissions *omissions = &situation->omissions;
	const char *name = shown_identifier(database->name);
	TableList tables = {0};

	if (is_database_closed(database))
		note_closed_database(situation, database);
	else if (read_tables_behind(situation, database, line, &tables) && tables.count == 0)
		note_omission(omissions,
					  format("Database %s has no old table left, but its own age did not move. "
							 "Run rescue again.",
							 name),
					  NULL);

	/* The first pass lists the tables that failed, which matter more than the forbidden ones. */
	for (int pass = 0, listed = 0; pass < 2; pass++)
		for (const Table *table = tables.items; table < tables.items + tables.count; table++)
			if (is_permitted(table) == (pass == 0) && listed++ < MOST_LISTED)
				note_omission(omissions,
							  format("%s, XID age %s: %s.", shown_table_name(table),
									 format_count(table_xid_age(table)),
									 why_table_is_left(&situation->ages, attempts, table, line)),
							  !is_permitted(table) ? grant_for_table(situation->server, table) :
													 NULL);
	if (tables.count > MOST_LISTED)
		note_omission(
			omissions,
			format("%s more in database %s.", format_count(tables.count - MOST_LISTED), name),
			NULL);
}

/* Running rescue again would not help a database that must await autovacuum. */
static bool
has_work_left(const Situation *situation)
{
	const Ages *ages = &situation->ages;

	for (int i = 0; i < ages->database_count; i++)
		if (is_database_behind(ages, &ages->databases[i], situation->goal) &&
			!must_await_autovacuum(situation->server, ages, &ages->databases[i]))
			return true;
	return false;
}

static void
announce_safety(const Situation *situation)
{
	const Ages *ages = &situation->ages;

	if (!is_any_database_behind(ages, situation->goal))
	{
		say(emphasized(format("Safe: the oldest database has XID age %s and multixact age %s.",
							  format_count(ages->xid_age), format_count(ages->mxid_age))));
		return;
	}
	say(emphasized("Safe: every database that accepts connections has reached the target age."));
	say(format("Autovacuum freezes the others, such as template0, at XID age %s.",
			   format_count(situation->server->freeze_max_age)));
}

int
give_verdict(Situation *situation, const Attempts *attempts)
{
	const Ages *ages = &situation->ages;
	bool is_safe;

	refresh_ages(situation);
	is_safe = !has_work_left(situation) && !is_member_space_unknown(ages) &&
			  ages->members <= ages->member_limit / 2;

	if (!is_safe && !is_interrupted())
	{
		Line line;

		find_holders(situation);
		line = reachable_goal(situation);
		for (int i = 0; i < ages->database_count; i++)
			if (is_database_behind(ages, &ages->databases[i], line))
				note_leftovers(situation, attempts, &ages->databases[i], line);
		print_holders_behind(situation, situation->goal, "In the way of the target age");
	}
	print_omissions(&situation->omissions, is_safe ? "Not seen" : "Left");

	putchar('\n');
	if (is_safe)
		announce_safety(situation);
	else
	{
		say(emphasized(is_interrupted() ? "Interrupted. Run rescue again to go on from here." :
										  "Not safe yet."));
		print_danger(ages);
	}
	return is_safe ? EXIT_CLEAN : EXIT_FINDINGS;
}
