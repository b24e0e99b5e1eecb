/*
 * claim.c
 *	  Lets a command that needs a database to itself send the workers away.
 *
 * Dropping, renaming, moving or copying a database does not wait on a lock of the
 * workers.  It takes the lock that keeps new sessions out, and polls for 5 s.  But
 * it takes that lock before it checks privileges, so the lock alone would let any
 * role cancel every job.  A command that has the privileges therefore also takes a
 * second lock, the claim, and the launcher acts when it finds both taken.
 *
 * DROP DATABASE with FORCE would try to end the workers, and fail at once unless
 * the role may signal them.  So it waits for them to leave, in the object access
 * hook, which the server calls when it has checked ownership and holds its lock.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/syscache.h"
#include "utils/wait_event.h"

#include "compat/locks.h"
#include "scheduler/claim.h"
#include "scheduler/slots.h"

/* Both are locks on the database as an object.  The server uses only sub-ID 0. */
#define SERVER_LOCK 0
#define CLAIM_LOCK 0x5550

/* DROP DATABASE waits 5 s in all for our workers, as the server does for other sessions. */
#define POLL_MILLISECONDS 10
#define MAX_POLLS 500

static ProcessUtility_hook_type next_utility_hook;
static object_access_hook_type next_access_hook;

/* A try at the lock would mistake a full lock table for a claim. */
static bool
is_claimed(Oid database)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, CLAIM_LOCK);
	return LockWaiterCount(&tag) > 0;
}

static bool
is_locked_by_server(Oid database)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, SERVER_LOCK);
	if (!compat_try_lock(&tag, RowExclusiveLock, true))
		return true;
	LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

bool
claim_exists(Oid database)
{
	Assert(state_runs_in(PROCESS_LAUNCHER) && !state_is_locked(LW_SHARED));
	return is_claimed(database) && is_locked_by_server(database);
}

/* A claim lasts until the end of the transaction.  Claims do not conflict with each other. */
static void
claim(Oid database)
{
	LockSharedObject(DatabaseRelationId, database, CLAIM_LOCK, ShareLock);
}

static void
claim_if_permitted(const char *name, bool templates_are_free)
{
	Oid database = get_database_oid(name, true);
	HeapTuple row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(database));
	Form_pg_database fields;
	bool permitted;

	if (row == NULL)
		return;
	fields = (Form_pg_database) GETSTRUCT(row);
	permitted = (templates_are_free && fields->datistemplate) ||
				has_privs_of_role(GetUserId(), fields->datdba);
	ReleaseSysCache(row);
	if (permitted)
		claim(database);
}

static DefElem *
find_option(List *options, const char *name)
{
	foreach_node(DefElem, option, options)
	{
		if (strcmp(option->defname, name) == 0 && option->arg != NULL)
			return option;
	}
	return NULL;
}

/*
 * Renaming, moving and copying a database call no hook between their check of
 * privileges and their wait.  So we check the privileges ourselves, before the command
 * starts.
 */
static void
claim_for_statement(Node *statement)
{
	/* The server is about to refuse the command, and a standby would refuse the lock first. */
	if (XactReadOnly)
		return;

	if (IsA(statement, RenameStmt))
	{
		const RenameStmt *rename = (RenameStmt *) statement;

		if (rename->renameType == OBJECT_DATABASE && have_createdb_privilege())
			claim_if_permitted(rename->subname, false);
	}
	else if (IsA(statement, AlterDatabaseStmt))
	{
		const AlterDatabaseStmt *alter = (AlterDatabaseStmt *) statement;

		if (find_option(alter->options, "tablespace") != NULL)
			claim_if_permitted(alter->dbname, false);
	}
	else if (IsA(statement, CreatedbStmt) && have_createdb_privilege())
	{
		DefElem *template = find_option(((CreatedbStmt *) statement)->options, "template");

		claim_if_permitted(template != NULL ? defGetString(template) : "template1", true);
	}
}

/* A slot is taken until its worker has exited, which is after its parallel workers have. */
static bool
has_worker(Oid database)
{
	bool found = false;

	state_lock(LW_SHARED);
	for (int i = 0; i < SLOTS; i++)
		found |= slots_get(i)->ticket != 0 && slots_get(i)->job.target.database == database;
	state_unlock();
	return found;
}

static void
at_object_access(ObjectAccessType access, Oid catalog, Oid object, int part, void *argument)
{
	if (next_access_hook != NULL)
		next_access_hook(access, catalog, object, part, argument);
	if (access != OAT_DROP || catalog != DatabaseRelationId)
		return;

	claim(object);
	for (int polls = 0; polls < MAX_POLLS && has_worker(object); polls++)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 POLL_MILLISECONDS, WaitEventExtensionNew("UpkeepSchedulerLeaving"));
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

/* The access hook is set only during DROP DATABASE, as it turns off the cache of search paths. */
static void
process_utility(PlannedStmt *planned, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	claim_for_statement(planned->utilityStmt);
	if (!IsA(planned->utilityStmt, DropdbStmt) || object_access_hook == at_object_access)
	{
		next_utility_hook(planned, text, read_only_tree, context, parameters, environment,
						  destination, completion);
		return;
	}

	next_access_hook = object_access_hook;
	object_access_hook = at_object_access;
	PG_TRY();
	{
		next_utility_hook(planned, text, read_only_tree, context, parameters, environment,
						  destination, completion);
	}
	PG_FINALLY();
	{
		object_access_hook = next_access_hook;
	}
	PG_END_TRY();
}

void
claim_install_hook(void)
{
	next_utility_hook = ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}
