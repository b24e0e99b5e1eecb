/*
 * status.c
 *	  Tells the log and SQL whether the scheduler is at work, and if not, why.
 */
#include "postgres.h"

#include "scheduler/settings.h"
#include "scheduler/status.h"

static Status *status;

const SharedPart status_part = {.size = sizeof(Status), .address = (void **) &status};

Status
status_get(void)
{
	Assert(state_is_locked(LW_SHARED));
	return *status;
}

void
status_withdraw(void)
{
	Assert(state_runs_in(PROCESS_LAUNCHER) && state_is_locked(LW_EXCLUSIVE));
	*status = (Status){0};
}

void
status_publish(const char *reason)
{
	Assert(state_runs_in(PROCESS_LAUNCHER));
	state_lock(LW_EXCLUSIVE);
	status->has_launcher = true;
	status->enabled = scheduler_is_enabled();
	strlcpy(status->reason, reason != NULL ? reason : "", sizeof(status->reason));
	state_unlock();
}

/* The problem is NULL once the settings have been mended. */
void
status_log_bad_settings(const char *problem)
{
	if (problem == NULL)
		ereport(LOG, errmsg("pg_upkeep: scheduler's settings are valid again"));
	else
		ereport(WARNING, errcode(ERRCODE_CONFIG_FILE_ERROR),
				scheduler_is_enabled() ? errmsg("pg_upkeep: scheduler is idle: %s", problem) :
										 errmsg("pg_upkeep: scheduler is off: %s", problem),
				errhint("Correct the setting and reload the configuration."));
}
