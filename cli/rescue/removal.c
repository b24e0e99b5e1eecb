/*
 * removal.c
 *	  Lists the holders that are in the way, and removes those that the user named.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "base/display.h"
#include "base/layout.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/query.h"
#include "rescue/removal.h"

static bool
is_named(const Holder *holder, const Removal *removal)
{
	switch (holder->kind)
	{
		case HOLDER_PHYSICAL_SLOT:
		case HOLDER_LOGICAL_SLOT:
			return removal->kind == REMOVE_SLOT && strcmp(holder->name, removal->name) == 0;
		case HOLDER_PREPARED:
			return removal->kind == REMOVE_PREPARED && strcmp(holder->name, removal->name) == 0;
		case HOLDER_SESSION:
		case HOLDER_STANDBY:
		case HOLDER_TEMPORARY:
			return removal->kind == REMOVE_SESSION && holder->pid == removal->pid;
		default:
			return false;
	}
}

static const Holder *
find_named(const Situation *situation, const Removal *removal)
{
	for (int i = 0; i < situation->holders.count; i++)
		if (is_named(&situation->holders.items[i], removal))
			return &situation->holders.items[i];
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

/* One statement ends the process and drops the slot, so a standby has little time to come back. */
static const char *
removal_query(const Holder *holder)
{
	const char *terminate =
		format("pg_terminate_backend(%d, %d)", holder->pid, TERMINATE_WAIT_MILLISECONDS);

	if (!is_slot(holder))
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

/* The server only warns if a process does not end, so we read the holders again to be sure. */
static bool
confirm_removal(Situation *situation, const Removal *removal, const Holder *holder)
{
	find_holders(situation);
	if (find_named(situation, removal) == NULL)
	{
		say(format("Removed: %s.", holder->description));
		return true;
	}
	pg_log_error("could not remove %s: it still holds the horizon", printable(removal->name));
	pg_log_error_hint("A process may be slow to end, and a standby may connect again.");
	return false;
}

/* For --dry-run.  A session can be listed twice: for its transaction, and for temporary tables. */
static void
pretend_removal(Situation *situation, const Removal *removal)
{
	HolderList *holders = &situation->holders;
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
are_removals_safe(const Situation *situation, const RescueSettings *settings)
{
	for (int i = 0; i < settings->removal_count; i++)
	{
		const Removal *removal = &settings->removals[i];
		const Holder *holder = find_named(situation, removal);

		if (holder == NULL || removal->kind != REMOVE_SESSION ||
			!must_outlive_emergency(&situation->holders, &situation->ages, holder->pid))
			continue;
		pg_log_error("session %d must not end now, as its temporary tables would be orphaned",
					 holder->pid);
		pg_log_error_hint("Run rescue without --terminate=%d to see what that session must do.",
						  holder->pid);
		return false;
	}
	return true;
}

/* A name that is not a holder gets only a warning, so that the same command can be run again. */
bool
remove_named_holders(Situation *situation, const RescueSettings *settings)
{
	if (!are_removals_safe(situation, settings))
		return false;
	for (int i = 0; i < settings->removal_count; i++)
	{
		const Removal *removal = &settings->removals[i];
		const Holder *holder = find_named(situation, removal);

		if (holder != NULL && holder->is_distributed)
			pg_log_warning("%s is part of a distributed transaction: if Citus has committed the "
						   "rest, this node's changes are lost by the rollback",
						   sql_literal(removal->name));
		if (holder == NULL)
			pg_log_warning("%s does not hold the horizon, and is left alone",
						   sql_literal(removal->name));
		else if (settings->dry_run)
			pretend_removal(situation, removal);
		else if (!remove_holder(situation->server, holder) ||
				 !confirm_removal(situation, removal, holder))
			return false;
	}
	return true;
}

/* We remove a slot that is in use, or Citus's transaction, if asked to, but never suggest it. */
static const char *
flag_for(const Situation *situation, const Holder *holder)
{
	if (is_slot(holder) && holder->pid == UNKNOWN)
		return format("--drop-slot=%s", shell_word(holder->name));
	if (holder->kind == HOLDER_PREPARED && !holder->is_distributed)
		return format("--rollback-prepared=%s", shell_word(holder->name));
	if (holder->kind == HOLDER_SESSION &&
		!must_outlive_emergency(&situation->holders, &situation->ages, holder->pid))
		return format("--terminate=%d", holder->pid);
	return NULL;
}

bool
is_any_holder_behind(const Situation *situation, Line line)
{
	const HolderList *holders = &situation->holders;

	for (int i = 0; i < holders->count; i++)
		if (is_behind(&situation->ages, holders->items[i].xid_age, holders->items[i].mxid_age,
					  line))
			return true;
	return false;
}

void
print_holders_behind(const Situation *situation, Line line, const char *heading)
{
	int count = 0;

	for (int i = 0; i < situation->holders.count; i++)
	{
		const Holder *holder = &situation->holders.items[i];
		const char *flag = flag_for(situation, holder);

		if (!is_behind(&situation->ages, holder->xid_age, holder->mxid_age, line))
			continue;
		if (count++ == 0)
			print_heading(heading);
		print_holder(holder, count);
		if (flag != NULL)
			printf("     Or run rescue with %s\n", flag);
	}
}
