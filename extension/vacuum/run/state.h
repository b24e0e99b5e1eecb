/*
 * state.h
 *	  What the processes of one vacuum share, and what each keeps to itself.
 */
#ifndef UPKEEP_STATE_H
#define UPKEEP_STATE_H

#include "access/genam.h"
#include "access/parallel.h"
#include "executor/instrument.h"
#include "port/atomics.h"
#include "storage/condition_variable.h"
#include "storage/spin.h"
#include "utils/pg_rusage.h"
#include "utils/snapmgr.h"

#include "throttle/brake.h"
#include "vacuum/page/dead_items.h"
#include "vacuum/engine.h"
#include "vacuum/run/plan.h"
#include "vacuum/page/xid_status.h"

typedef enum Phase
{
	PHASE_SCAN,
	PHASE_INDEXES,
	PHASE_FINISH,
	PHASE_CLEANUP,
	PHASE_TRUNCATE,
	PHASE_NONE
} Phase;

/* With less, a vacuum would make too little progress in a round. */
#define LEAST_DEAD_ITEMS_SIZE ((Size) 64 * 1024)

/* What one process has done.  Only that process writes it. */
typedef struct Tally
{
	/* Every block ends as exactly one of these two. */
	int64 skipped_pages;
	int64 settled_pages; /* its XIDs are reflected in oldest_xid and oldest_multixact */

	int64 scanned_pages;
	int64 scanned_clean_pages; /* those of them that stock may skip */
	int64 skipped_unfrozen_pages;
	int64 bridged_pages;
	int64 assisted_pages; /* of indexes, read for another process */
	int64 deferred_pages;
	int64 revisited_pages;
	int64 eager_pages;
	int64 frozen_pages;
	int64 newly_visible_pages;
	int64 newly_frozen_pages;
	int64 newly_frozen_visible_pages; /* those of them that were all-visible before */
	int64 dead_item_pages;
	int64 missed_pages;

	int64 live_tuples; /* as the scan found them */
	int64 live_tuples_on_clean_pages;
	int64 removed_tuples;
	int64 frozen_tuples;
	int64 recently_dead_tuples;
	int64 missed_tuples;
	int64 dead_items;
	int64 processed_indexes;
	int64 braked_microseconds;

	/* The rest is not summed. */
	BlockNumber nonempty_pages; /* one past the last page with a tuple */
	TransactionId oldest_xid;
	MultiXactId oldest_multixact;
	TransactionId conflict_horizon; /* of the deferred pages of this round */
} Tally;

/* A stretch of block numbers, or of positions in the dead items. */
typedef struct Range
{
	uint32 next;
	uint32 end;
} Range;

/* One for each process; the leader's comes first. */
typedef struct Seat
{
	Range range;   /* protected by the mutex */
	bool is_ready; /* likewise; see launch.c */
	Tally tally;

	/* Filled in by a worker as it leaves. */
	bool has_reported;
	int unpaid_cost;
	BufferUsage buffer_usage;
	WalUsage wal_usage;
	struct timeval user_time;
	struct timeval system_time;

	char padding[PG_CACHE_LINE_SIZE];
} Seat;

typedef enum Assistance
{
	ASSISTANCE_NONE,
	ASSISTANCE_WANTED,
	ASSISTANCE_GIVEN
} Assistance;

typedef struct IndexJob
{
	Oid index;
	BlockNumber pages;
	bool is_private; /* only the leader may work on it, outside parallel mode */
	bool on_offer;	 /* any process may take it; protected by the mutex */
	bool done;		 /* in the current phase */
	bool has_result;
	IndexBulkDeleteResult result;

	/* See assist.c.  Both are read without a lock, where a stale value only costs time. */
	volatile Assistance assistance; /* changed under the mutex */
	volatile BlockNumber position;	/* changed by the owner */
} IndexJob;

/* In dynamic shared memory if there are workers, followed by seats, jobs and dead items. */
typedef struct VacuumShared
{
	/* Constant. */
	Oid table;
	BlockNumber table_pages;
	struct VacuumCutoffs cutoffs;
	bool aggressive;
	bool write_once;
	bool collects_dead_items;
	bool workers_forced;
	ScanPlan plan;
	int seat_count;
	int index_count;
	Size dead_items_size;
	int ring_kilobytes; /* of each process */

	/* Set by the leader between phases. */
	uint32 batch_size;
	bool free_noted_items;
	double heap_tuples;
	bool heap_tuples_estimated;
	bool heap_tuples_sampled; /* where stock would have counted */

	/* See crew.c. */
	slock_t mutex;
	Phase phase;
	uint32 phase_number;
	bool phase_open;
	bool dismissed;
	int joined_workers;
	ConditionVariable phase_changed;
	ConditionVariable worker_changed;
	ConditionVariable index_advanced;
	pg_atomic_uint32 busy_processes;
	pg_atomic_uint32 work_claimed;

	pg_atomic_uint32 eager_successes;
	pg_atomic_uint32 failsafe;
	pg_atomic_uint32 cost_delay_microseconds;
	pg_atomic_uint32 cost_limit;
	BrakeShared brake;
} VacuumShared;

/* The workers of one launch. */
typedef struct Crew
{
	ParallelContext *context;
	int ready_workers;
	shm_mq_handle *withheld[FLEXIBLE_ARRAY_MEMBER]; /* the queues of those that are starting */
} Crew;

/* The pages that the visibility map lets stock skip.  See estimate.c. */
typedef struct CleanPages
{
	BlockNumber in_gaps;
	BlockNumber in_long_runs;
	CountPlan plan;
	Sample gaps;
	Sample others; /* includes the gaps if those are too many to count */
} CleanPages;

/* What only the leader knows. */
typedef struct Leader
{
	const EngineOptions *options;
	CostBudget cost;
	const char *database_name;
	dsm_segment *segment;
	Crew *crew;
	int workers_planned;
	int workers_launched;
	bool workers_for_scan;
	bool short_of_shared_memory;
	bool cannot_launch;
	bool absence_reported;

	bool vacuums_indexes;
	bool cleans_indexes;
	bool failsafe_announced;
	int index_rounds;
	Tally at_round_start;
	int64 indexes_before_phase;
	CleanPages clean;

	/* The outcome. */
	BlockNumber remaining_pages;
	double live_tuples;
	double remaining_tuples;
	bool frozen_xid_advanced;
	bool min_multixact_advanced;

	TimestampTz started;
	PGRUsage usage_at_start;
	BufferUsage buffers_at_start;
	WalUsage wal_at_start;
	instr_time phase_time[PHASE_NONE];
} Leader;

/* One process's part in a vacuum. */
typedef struct Vacuum
{
	VacuumShared *shared;
	Seat *seats;
	IndexJob *jobs;
	DeadItems *dead_items;
	Leader *leader; /* NULL in a worker */
	Seat *seat;
	Tally *tally;

	Relation table;
	Relation *indexes;
	IndexBulkDeleteResult **private_results; /* of indexes that only the leader may touch */
	BufferAccessStrategy ring;
	GlobalVisState *visibility;
	Buffer map_buffer;
	FateCache fates;
	int pages_until_check;
	Range unpublished; /* blocks whose free space is recorded, but cannot be found yet */
	Brake *brake;	   /* NULL if off */

	/* For error messages. */
	ErrorContextCallback error_context;
	const char *schema_name;
	const char *table_name;
	const char *index_name;
	Phase phase;
	BlockNumber block;
	OffsetNumber offset;
} Vacuum;

extern bool state_allocate_shared(Vacuum *vacuum, const VacuumShared *template);
extern void state_allocate_private(Vacuum *vacuum, VacuumShared *template);
extern bool state_can_launch(int seats);
extern void state_attach(Vacuum *vacuum, VacuumShared *shared, int seat);
extern void state_open_table(Vacuum *vacuum, Relation table);
extern void state_release_map_buffer(Vacuum *vacuum);
extern Tally state_total(const Vacuum *vacuum);

#endif
