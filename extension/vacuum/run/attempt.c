/*
 * attempt.c
 *	  Runs a step that the vacuum can do without, and survives its failure.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "vacuum/run/attempt.h"

bool
attempt(void (*step)(void *), void *argument, bool (*is_tolerable)(int sqlstate))
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	Assert(!IsInParallelMode());
	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		step(argument);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();

	if (error == NULL)
		ReleaseCurrentSubTransaction();
	else
		RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = owner;

	if (error == NULL)
		return true;
	if (!is_tolerable(error->sqlerrcode))
		ReThrowError(error);
	ereport(LOG_SERVER_ONLY, errcode(error->sqlerrcode),
			errmsg("pg_upkeep: vacuum goes on despite an error: %s", error->message));
	return false;
}
