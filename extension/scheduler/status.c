/*
 * status.c
 *	  Tells the log and SQL whether the scheduler is at work, and if not, why.
 */
#include "postgres.h"

#include "storage/ipc.h"

#include "scheduler/settings.h"
#include "scheduler/state.h"
#include "scheduler/status.h"

static void
withdraw(int code, Datum unused)
{
	LWLockReleaseAll();
	state_lock(LW_EXCLUSIVE);
	scheduler_state->status = (Status){0};
	scheduler_state->queue_length = 0;
	state_unlock();
}

void
status_publish(const char *reason)
{
	Status *status = &scheduler_state->status;

	/* Only the launcher writes this, so it may read without the lock. */
	if (!status->has_launcher)
		before_shmem_exit(withdraw, 0);

	state_lock(LW_EXCLUSIVE);
	status->has_launcher = true;
	status->enabled = scheduler_enabled;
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
				scheduler_enabled ? errmsg("pg_upkeep: scheduler is idle: %s", problem) :
									errmsg("pg_upkeep: scheduler is off: %s", problem),
				errhint("Correct the setting and reload the configuration."));
}
