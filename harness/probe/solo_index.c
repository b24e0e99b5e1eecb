/*
 * solo_index.c
 *	  A GIN index that declares itself unfit for parallel vacuum, and insists on it.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/gin_private.h"
#include "access/xact.h"
#include "commands/vacuum.h"
#include "utils/fmgrprotos.h"

#include "versions.h"

static void
refuse_parallel_mode(void)
{
	if (IsInParallelMode())
		elog(ERROR, "solo index was vacuumed in parallel mode");
}

static IndexBulkDeleteResult *
bulk_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *result, IndexBulkDeleteCallback callback,
			void *state)
{
	refuse_parallel_mode();
	return ginbulkdelete(info, result, callback, state);
}

static IndexBulkDeleteResult *
clean_up(IndexVacuumInfo *info, IndexBulkDeleteResult *result)
{
	refuse_parallel_mode();
	return ginvacuumcleanup(info, result);
}

PG_FUNCTION_INFO_V1(solo_handler);

Datum
solo_handler(PG_FUNCTION_ARGS)
{
	IndexAmRoutine *method = room_for_index_method();

	*method = *(IndexAmRoutine *) DatumGetPointer(ginhandler(fcinfo));
	method->amparallelvacuumoptions = VACUUM_OPTION_NO_PARALLEL;
	method->ambulkdelete = bulk_delete;
	method->amvacuumcleanup = clean_up;
	PG_RETURN_POINTER(method);
}
