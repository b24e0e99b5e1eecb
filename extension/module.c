/*
 * module.c
 *	  What happens when the library is loaded.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "utils/guc.h"

#include "command/chain.h"
#include "command/statement.h"
#include "compat/vacuum.h"
#include "early/early.h"
#include "early/shared.h"
#include "engine_facts.h"
#include "evidence/work.h"
#include "horizon/cache.h"
#include "library.h"
#include "observer.h"
#include "prefetch/prefetch.h"
#include "scheduler/scheduler.h"
#include "scheduler/settings.h"
#include "settings.h"

UPKEEP_MODULE_MAGIC;

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void
request_shared_memory(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	horizon_request_memory();
	early_request_memory();
	scheduler_request_memory();
	work_request_memory();
}

static void
attach_shared_memory(void)
{
	if (next_startup_hook != NULL)
		next_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	horizon_attach_memory();
	early_attach_memory();
	scheduler_attach_memory();
	work_attach_memory();
	LWLockRelease(AddinShmemInitLock);
}

static void
register_with_postmaster(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_shared_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_shared_memory;
	scheduler_register();
	prefetch_register();
}

/*
 * CREATE EXTENSION's functions name the installed file.  If the server has preloaded
 * another copy, calling one of them would load both.
 */
static void
refuse_second_copy(void)
{
	void **loaded = find_rendezvous_variable("pg_upkeep library");

	if (*loaded != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("pg_upkeep is already loaded from \"%s\"", (const char *) *loaded),
				errdetail("\"%s\" is another copy of the library.", library_path()),
				errhint("Preload the installed library, or make it a link to the preloaded one."));
	*loaded = unconstify(char *, library_path());
}

void
_PG_init(void)
{
	refuse_second_copy();
	upkeep_observer = find_rendezvous_variable(UPKEEP_OBSERVER_VARIABLE);

	settings_define();
	scheduler_define_settings();
	early_define_settings();
	prefetch_define_settings();
	MarkGUCPrefixReserved(UPKEEP_NAME);

	/* pg_upgrade relies on the exact behaviour of stock's commands, so it gets no hooks. */
	if (IsBinaryUpgrade)
		return;

	statement_install_hook();
	if (process_shared_preload_libraries_in_progress)
		register_with_postmaster();
	chain_joined();
}
