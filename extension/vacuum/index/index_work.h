/*
 * index_work.h
 *	  The state of the index phases: a job for each index, and who has taken it.
 */
#ifndef UPKEEP_INDEX_WORK_H
#define UPKEEP_INDEX_WORK_H

#include "access/genam.h"
#include "storage/spin.h"

#include "vacuum/btree/board.h"
#include "vacuum/run/process.h"

typedef struct IndexJob
{
	Oid index;
	BlockNumber pages;
	bool is_private; /* only the leader may work on it, outside parallel mode */
	bool is_shared;	 /* its entries are removed by vacuum/btree/, not by the access method */
	bool on_offer;	 /* any process may take it; protected by the mutex */
	bool done;		 /* in the current phase */
	bool has_result;
	IndexBulkDeleteResult result;
} IndexJob;

/* What the indexes are told of the table. */
typedef struct HeapCount
{
	double tuples;
	bool is_estimate;
	bool is_sampled; /* although stock would have counted */
} HeapCount;

typedef struct IndexesShared
{
	/* The leader sets these two between phases. */
	bool is_cleanup;
	HeapCount heap;

	slock_t mutex;
	IndexJob jobs[FLEXIBLE_ARRAY_MEMBER];
} IndexesShared;

/* One process's part in the phases that work on the indexes. */
typedef struct IndexWork
{
	Process *process;
	IndexesShared *shared;
	Board *board;
	int count;
	Relation *indexes;

	/* Only in the leader. */
	IndexBulkDeleteResult **private_results;
	int rounds;
} IndexWork;

extern Size index_work_shared_size(int indexes);
extern void index_work_init_shared(IndexesShared *shared, const Terms *terms, Relation *indexes);
extern Relation *index_work_open_in_worker(const IndexesShared *shared, const Terms *terms);
extern void index_work_attach(IndexWork *work, IndexesShared *shared, Board *board,
							  Process *process, Relation *indexes);

#endif
