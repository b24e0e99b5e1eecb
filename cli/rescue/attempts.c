/*
 * attempts.c
 *	  Remembers which tables a rescue has tried, so that it tries none twice.
 */
#include "postgres_fe.h"

#include "base/scratch.h"
#include "rescue/attempts.h"

static int
compare_attempts(const void *left, const void *right)
{
	const Attempt *a = left;
	const Attempt *b = right;

	if (a->database != b->database)
		return a->database < b->database ? -1 : 1;
	return (a->relation > b->relation) - (a->relation < b->relation);
}

const Attempt *
find_attempt(const Attempts *attempts, const Database *database, Oid relation)
{
	Attempt key = {.database = database->oid, .relation = relation};

	if (attempts->count == 0)
		return NULL;
	return bsearch(&key, attempts->items, attempts->count, sizeof(Attempt), compare_attempts);
}

void
record_attempts(Attempts *attempts, const TaskList *tasks)
{
	for (const Task *task = tasks->items; task < tasks->items + tasks->count; task++)
	{
		const Table *table = task->table;

		Assert(table != NULL && task->state != TASK_RUNNING);
		if (!task->skips_heap)
			*append_item(attempts->items, attempts->count) =
				(Attempt){table->database->oid, table->heap.oid, task};
		if (!task->skips_toast && OidIsValid(table->toast.oid))
			*append_item(attempts->items, attempts->count) =
				(Attempt){table->database->oid, table->toast.oid, task};
	}
	if (attempts->count > 0)
		qsort(attempts->items, attempts->count, sizeof(Attempt), compare_attempts);
}
