/*
 * module.c
 *	  What happens when the library is loaded.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "command/statement.h"
#include "compat.h"
#include "observer.h"
#include "prefetch/prefetch.h"
#include "settings.h"

UPKEEP_MODULE_MAGIC;

void **upkeep_observer;

void
_PG_init(void)
{
	upkeep_observer = find_rendezvous_variable(UPKEEP_OBSERVER_VARIABLE);

	settings_define();
	prefetch_define_settings();
	MarkGUCPrefixReserved("pg_upkeep");

	/* pg_upgrade relies on exactly what its own commands do. */
	if (IsBinaryUpgrade)
		return;

	statement_install_hook();
	if (process_shared_preload_libraries_in_progress)
		prefetch_register();
}
