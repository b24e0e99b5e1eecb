/*
 * index_work.c
 *	  The state of the index phases: a job for each index, and who has taken it.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/parallel.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "vacuum/index/index_work.h"
#include "vacuum/index/methods.h"

Size
index_work_shared_size(int indexes)
{
	return offsetof(IndexesShared, jobs) + indexes * sizeof(IndexJob);
}

void
index_work_init_shared(IndexesShared *shared, const Terms *terms, Relation *indexes)
{
	memset(shared, 0, index_work_shared_size(terms->index_count));
	SpinLockInit(&shared->mutex);
	for (int i = 0; i < terms->index_count; i++)
	{
		shared->jobs[i].index = RelationGetRelid(indexes[i]);
		shared->jobs[i].is_private = !method_deletes_in_parallel(indexes[i]);
		shared->jobs[i].is_shared = !shared->jobs[i].is_private && terms->mark_words > 0 &&
									method_can_be_shared(indexes[i]);
		if (terms->seat_count > 1)
			shared->jobs[i].pages = RelationGetNumberOfBlocks(indexes[i]);
	}
}

/* The leader holds the same locks, and we are in its group. */
Relation *
index_work_open_in_worker(const IndexesShared *shared, const Terms *terms)
{
	int count = terms->index_count;
	Relation *indexes = count > 0 ? palloc(count * sizeof(Relation)) : NULL;
	int hungry = 0;

	Assert(IsParallelWorker());
	for (int i = 0; i < count; i++)
	{
		indexes[i] = index_open(shared->jobs[i].index, RowExclusiveLock);
		hungry += indexes[i]->rd_indam->amusemaintenanceworkmem;
	}

	/* Settings cannot be changed in parallel mode, and this process ends with the vacuum. */
	hungry = Min(hungry, terms->seat_count - 1);
	if (hungry > 1)
		maintenance_work_mem = Max(maintenance_work_mem / hungry, 64);
	return indexes;
}

void
index_work_attach(IndexWork *work, IndexesShared *shared, Board *board, Process *process,
				  Relation *indexes)
{
	int count = process->terms->index_count;

	*work = (IndexWork){
		.process = process,
		.shared = shared,
		.board = board,
		.count = count,
		.indexes = indexes,
		.private_results = palloc0(count * sizeof(IndexBulkDeleteResult *)),
	};
}
