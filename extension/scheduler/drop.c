/*
 * drop.c
 *	  Makes DROP DATABASE wait for the scheduler's workers to leave.
 *
 * With FORCE the server would try to end them, and fail at once unless the role
 * may signal them.  It calls the object access hook earlier, when it has checked
 * ownership and holds the lock by which the launcher knows to cancel them.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_database_d.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "tcop/utility.h"
#include "utils/wait_event.h"

#include "scheduler/drop.h"
#include "scheduler/state.h"

/* In all, as long as the server waits for other sessions. */
#define POLL_MILLISECONDS 10
#define MAX_POLLS 500

static ProcessUtility_hook_type next_utility_hook;
static object_access_hook_type next_access_hook;

/* A slot is taken until its worker has exited, which is after its parallel workers have. */
static bool
has_worker(Oid database)
{
	bool found = false;

	state_lock(LW_SHARED);
	for (int i = 0; i < SLOTS; i++)
	{
		const Slot *slot = &scheduler_state->slots[i];

		found |= slot->ticket != 0 && slot->job.target.database == database;
	}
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

	for (int polls = 0; polls < MAX_POLLS && has_worker(object); polls++)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 POLL_MILLISECONDS, WaitEventExtensionNew("UpkeepSchedulerLeaving"));
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

/* The hook is set for this statement alone, because it defeats the cache of search paths. */
static void
process_utility(PlannedStmt *planned, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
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
drop_install_hook(void)
{
	next_utility_hook = ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}
