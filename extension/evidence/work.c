/*
 * work.c
 *	  Adds up the work that statements, the scheduler's jobs and early passes have done.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "storage/spin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "evidence/saved.h"
#include "evidence/work.h"

typedef struct Sums
{
	TimestampTz since;
	Work of[WORK_SOURCES];
} Sums;

#define SAVED_VERSION 1
StaticAssertDecl(sizeof(Sums) == 224, "another layout needs another version");

static const char *const source_names[WORK_SOURCES] = {"statement", "job", "early pass"};

static struct
{
	slock_t lock;
	Sums sums;
} *shared;

static WorkSource own_source = WORK_OF_STATEMENT;

void
work_request_memory(void)
{
	RequestAddinShmemSpace(sizeof(*shared));
}

void
work_attach_memory(void)
{
	static SavedPart part = {"work", SAVED_VERSION, .size = sizeof(Sums)};
	bool found;

	shared = ShmemInitStruct("pg_upkeep work", sizeof(*shared), &found);
	if (found)
		return;
	SpinLockInit(&shared->lock);
	shared->sums = (Sums){.since = GetCurrentTimestamp()};
	part.data = &shared->sums;
	saved_adopt(&part);
}

void
work_set_source(WorkSource source)
{
	own_source = source;
}

void
work_add(const Work *work)
{
	if (shared == NULL)
		return;
	SpinLockAcquire(&shared->lock);
	for (WorkFigure figure = 0; figure < WORK_FIGURES; figure++)
		shared->sums.of[own_source].of[figure] += work->of[figure];
	SpinLockRelease(&shared->lock);
}

PG_FUNCTION_INFO_V1(upkeep_work);

/* Without preloading nothing is counted, and there are no rows. */
Datum
upkeep_work(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Datum values[WORK_FIGURES + 2];
	bool nulls[lengthof(values)] = {0};
	Sums sums;

	InitMaterializedSRF(fcinfo, 0);
	if (result->setDesc->natts != lengthof(values))
		elog(ERROR, "function is declared with the wrong result type");
	if (shared == NULL)
		return (Datum) 0;

	SpinLockAcquire(&shared->lock);
	sums = shared->sums;
	SpinLockRelease(&shared->lock);

	for (WorkSource source = 0; source < WORK_SOURCES; source++)
	{
		const int64 *of = sums.of[source].of;

		values[0] = CStringGetTextDatum(source_names[source]);
		for (WorkFigure figure = 0; figure < WORK_FIGURES; figure++)
			values[1 + figure] = figure < WORK_MICROSECONDS ?
									 Int64GetDatum(of[figure]) :
									 Float8GetDatum((double) of[figure] / 1000);
		values[1 + WORK_FIGURES] = TimestampTzGetDatum(sums.since);
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}
