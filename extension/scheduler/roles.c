/*
 * roles.c
 *	  Finds out whether another session's role has a say over a table.
 *
 * The server shows other processes only the role that a session logged in as.
 * But an application may log in as one powerful role, and use SET ROLE to act for
 * users who have no rights.  So each session also posts its current role in shared
 * memory, at every utility statement.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_auth_members_d.h"
#include "catalog/pg_authid_d.h"
#include "miscadmin.h"
#include "storage/shmem.h"
#include "tcop/utility.h"
#include "utils/acl.h"

#include "compat/locks.h"
#include "scheduler/roles.h"
#include "scheduler/state.h"

/*
 * There is one entry for each process number, with the role in its low half.  The high
 * half is the PID, so that a session that has posted nothing is not taken for an
 * earlier one with its number.
 */
static pg_atomic_uint64 *posted_roles;

static ProcessUtility_hook_type next_utility_hook;

static Size
memory_size(void)
{
	return mul_size(MaxBackends, sizeof(pg_atomic_uint64));
}

void
roles_request_memory(void)
{
	RequestAddinShmemSpace(memory_size());
}

void
roles_attach_memory(void)
{
	bool found;

	posted_roles = ShmemInitStruct("pg_upkeep roles", memory_size(), &found);
	for (int i = 0; !found && i < MaxBackends; i++)
		pg_atomic_init_u64(&posted_roles[i], 0);
}

static void
post_role(void)
{
	Assert(MyProcNumber >= 0 && MyProcNumber < MaxBackends);
	pg_atomic_write_u64(&posted_roles[MyProcNumber], (uint64) MyProcPid << 32 | GetOuterUserId());
}

static void
process_utility(PlannedStmt *planned, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	post_role();
	next_utility_hook(planned, text, read_only_tree, context, parameters, environment, destination,
					  completion);

	/* The statement may have been SET ROLE, and a function in a query can take locks too. */
	post_role();
}

void
roles_install_hook(void)
{
	next_utility_hook = ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}

/*
 * The server caches a role's memberships.  It arranges for GRANT and REVOKE to
 * clear that cache only in processes that connect to a database.
 */
void
roles_follow_grants(void)
{
	Assert(state_runs_in(PROCESS_LAUNCHER));
	StartTransactionCommand();
	initialize_acl();
	CommitTransactionCommand();
}

static Oid
current_role(const PGPROC *process)
{
	int number = GetNumberFromPGProc(process);
	uint64 posted = number < MaxBackends ? pg_atomic_read_u64(&posted_roles[number]) : 0;

	return (pid_t) (posted >> 32) == process->pid ? (Oid) posted : process->roleId;
}

/* Locks all that a look-up of roles reads, unless that would mean waiting. */
static bool
try_to_lock_catalogs(void)
{
	return compat_try_to_lock_shared_catalog(AuthIdRelationId) &&
		   compat_try_to_lock_shared_catalog(AuthIdOidIndexId) &&
		   compat_try_to_lock_shared_catalog(AuthMemRelationId) &&
		   compat_try_to_lock_shared_catalog(AuthMemMemRoleIndexId);
}

/*
 * Whether the process acts as a superuser, or as a member of the table's owner or
 * of pg_maintain.  The launcher must not wait, so the answer is no for as long as
 * the catalogs are locked.
 */
bool
roles_have_say(const PGPROC *process, Oid table_owner)
{
	MemoryContext memory = CurrentMemoryContext;
	Oid role = current_role(process);
	bool has_say;

	Assert(state_runs_in(PROCESS_LAUNCHER) && !state_is_locked(LW_SHARED));
	StartTransactionCommand();
	has_say = OidIsValid(role) && try_to_lock_catalogs() &&
			  (is_member_of_role(role, table_owner) || is_member_of_role(role, ROLE_PG_MAINTAIN));
	CommitTransactionCommand();
	MemoryContextSwitchTo(memory);
	return has_say;
}
