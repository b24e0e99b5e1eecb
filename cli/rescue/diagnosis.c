/*
 * diagnosis.c
 *	  Says how bad it is and what holds the horizon, and removes the holders that
 *	  the user named.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "common/display.h"
#include "common/layout.h"
#include "common/query.h"
#include "common/quote.h"
#include "common/scratch.h"
#include "common/units.h"
#include "rescue/rescue.h"

#define TERMINATE_WAIT_MILLISECONDS 5000

void
describe_danger(const Rescue *rescue)
{
	const Ages *ages = &rescue->ages;
	const char *exhausted = exhausted_resource(ages);

	if (exhausted != NULL)
		say(emphasized(format("Writes are refused: the server is out of %s.", exhausted)));
	else
		say("The server accepts writes.");
	say(format("Limits: XID age %s (%s), multixact age %s (%s), members %s%s.",
			   format_count(ages->xid_age), format_percent(ages->xid_age, STOP_AGE),
			   format_count(ages->mxid_age), format_percent(ages->mxid_age, STOP_AGE),
			   ages->members_estimated && ages->members > 0 ? "about " : "",
			   ages->members == UNKNOWN ? "unknown" : format_members(ages, ages->members)));
}

void
find_holders(Rescue *rescue)
{
	Server *server = &rescue->server;

	rescue->holders = read_holders(server);
	for (int i = 0; i < rescue->ages.database_count; i++)
	{
		const Database *database = &rescue->ages.databases[i];
		PGconn *connection;

		if (!is_database_behind(rescue, database, rescue->goal) ||
			(connection = visit_database(server, database)) == NULL)
			continue;
		read_temporary_holders(server, connection, database, &rescue->ages, &rescue->holders);
		PQfinish(connection);
	}
	rank_holders(&rescue->holders, &rescue->ages);
}

static bool
is_named(const Holder *holder, const Removal *removal)
{
	switch (holder->kind)
	{
		case HOLDER_PHYSICAL_SLOT:
		case HOLDER_LOGICAL_SLOT:
			return removal->option == OPTION_DROP_SLOT && strcmp(holder->name, removal->name) == 0;
		case HOLDER_PREPARED:
			return removal->option == OPTION_ROLLBACK_PREPARED &&
				   strcmp(holder->name, removal->name) == 0;
		case HOLDER_SESSION:
		case HOLDER_STANDBY:
		case HOLDER_TEMPORARY:
			return removal->option == OPTION_TERMINATE &&
				   holder->pid == strtol(removal->name, NULL, 10);
		default:
			return false;
	}
}

static const Holder *
find_named(const Rescue *rescue, const Removal *removal)
{
	for (int i = 0; i < rescue->holders.count; i++)
		if (is_named(&rescue->holders.items[i], removal))
			return &rescue->holders.items[i];
	return NULL;
}

/* A prepared transaction can only be ended in its own database. */
static bool
roll_back(Server *server, const Holder *holder, const char **error)
{
	PGconn *connection = connect_database(server, holder->database, error);
	const char *statement = format("ROLLBACK PREPARED %s", sql_bytes(holder->name));
	bool succeeded =
		connection != NULL && run_statement(server, connection, statement, error) != NULL;

	PQfinish(connection);
	return succeeded;
}

/* One statement, so that a standby has little time to take its slot again. */
static const char *
removal_query(const Holder *holder)
{
	const char *terminate =
		format("pg_terminate_backend(%d, %d)", holder->pid, TERMINATE_WAIT_MILLISECONDS);

	if (holder->kind != HOLDER_PHYSICAL_SLOT && holder->kind != HOLDER_LOGICAL_SLOT)
		return format("SELECT %s", terminate);
	return format("SELECT %s, pg_drop_replication_slot(%s)",
				  holder->pid != UNKNOWN ? terminate : "true", sql_literal(holder->name));
}

static bool
remove_holder(Server *server, const Holder *holder)
{
	const char *error = "the connection failed";

	if (holder->kind == HOLDER_PREPARED ?
			roll_back(server, holder, &error) :
			run_query(server, server->connection, removal_query(holder), &error) != NULL)
		return true;
	pg_log_error("could not remove %s: %s", printable(holder->name), error);
	pg_log_error_hint("A slot takes the REPLICATION attribute, a session pg_signal_backend, "
					  "and a prepared transaction its owner.");
	return false;
}

/* The server only warns of a process that will not end, so we look again. */
static bool
confirm_removal(Rescue *rescue, const Removal *removal, const Holder *holder)
{
	find_holders(rescue);
	if (find_named(rescue, removal) == NULL)
	{
		say(format("Removed: %s.", holder->description));
		return true;
	}
	pg_log_error("could not remove %s: it still holds the horizon", printable(removal->name));
	pg_log_error_hint("A process may be slow to end, and a standby may connect again.");
	return false;
}

/* A session can be there twice, for its transaction and for its temporary tables. */
static void
pretend_removal(Rescue *rescue, const Removal *removal)
{
	HolderList *holders = &rescue->holders;
	int kept = 0;

	for (int i = 0; i < holders->count; i++)
	{
		if (is_named(&holders->items[i], removal))
			say(format("Would remove: %s.", holders->items[i].description));
		else
			holders->items[kept++] = holders->items[i];
	}
	holders->count = kept;
}

static bool
are_removals_safe(const Rescue *rescue)
{
	for (int i = 0; i < rescue->settings.removal_count; i++)
	{
		const Removal *removal = &rescue->settings.removals[i];
		const Holder *holder = find_named(rescue, removal);

		if (holder == NULL || removal->option != OPTION_TERMINATE ||
			!must_outlive_emergency(&rescue->holders, &rescue->ages, holder->pid))
			continue;
		pg_log_error("session %d must not end now, as its temporary tables would be orphaned",
					 holder->pid);
		pg_log_error_hint("Run rescue without --terminate=%d to see what that session must do.",
						  holder->pid);
		return false;
	}
	return true;
}

/* What holds nothing is left alone, so the same command can be run again. */
bool
remove_named_holders(Rescue *rescue)
{
	if (!are_removals_safe(rescue))
		return false;
	for (int i = 0; i < rescue->settings.removal_count; i++)
	{
		const Removal *removal = &rescue->settings.removals[i];
		const Holder *holder = find_named(rescue, removal);

		if (holder == NULL)
			pg_log_warning("%s does not hold the horizon, and is left alone",
						   sql_literal(removal->name));
		else if (rescue->settings.dry_run)
			pretend_removal(rescue, removal);
		else if (!remove_holder(&rescue->server, holder) ||
				 !confirm_removal(rescue, removal, holder))
			return false;
	}
	return true;
}

static const char *
flag_for(const Rescue *rescue, const Holder *holder)
{
	if (holder->kind == HOLDER_PHYSICAL_SLOT || holder->kind == HOLDER_LOGICAL_SLOT)
		return format("--drop-slot=%s", shell_word(holder->name));
	if (holder->kind == HOLDER_PREPARED)
		return format("--rollback-prepared=%s", shell_word(holder->name));
	if (holder->kind == HOLDER_SESSION &&
		!must_outlive_emergency(&rescue->holders, &rescue->ages, holder->pid))
		return format("--terminate=%d", holder->pid);
	return NULL;
}

/* Returns how many there are. */
int
print_holders_behind(const Rescue *rescue, Line line, const char *heading)
{
	int count = 0;

	for (int i = 0; i < rescue->holders.count; i++)
	{
		const Holder *holder = &rescue->holders.items[i];
		const char *flag = flag_for(rescue, holder);

		if (!is_behind(rescue, holder->xid_age, holder->mxid_age, line))
			continue;
		if (count++ == 0)
			printf("\n%s\n", emphasized(heading));
		print_holder(holder, count);
		if (flag != NULL)
			printf("     Or run rescue with %s\n", flag);
	}
	return count;
}
