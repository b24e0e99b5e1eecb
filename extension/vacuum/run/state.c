/*
 * state.c
 *	  Sets up the state of a vacuum, in shared or in private memory.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/session.h"
#include "storage/bufmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "vacuum/run/attempt.h"
#include "vacuum/run/state.h"

/* More than the server allocates to launch workers, where running out is an error. */
#define LAUNCH_BYTES(seats) ((Size) (128 + 32 * (seats)) * 1024 + EstimateGUCStateSpace())

typedef struct SegmentRequest
{
	Size size; /* 0 for none */
	int seats;
	dsm_segment *segment;
} SegmentRequest;

static Size
seats_offset(void)
{
	return CACHELINEALIGN(sizeof(VacuumShared));
}

static Size
jobs_offset(const VacuumShared *shared)
{
	return seats_offset() + CACHELINEALIGN(shared->seat_count * sizeof(Seat));
}

static Size
dead_items_offset(const VacuumShared *shared)
{
	return jobs_offset(shared) + CACHELINEALIGN(shared->index_count * sizeof(IndexJob));
}

void
state_attach(Vacuum *vacuum, VacuumShared *shared, int seat)
{
	char *base = (char *) shared;

	vacuum->shared = shared;
	vacuum->seats = (Seat *) (base + seats_offset());
	vacuum->jobs = (IndexJob *) (base + jobs_offset(shared));
	vacuum->dead_items = (DeadItems *) (base + dead_items_offset(shared));
	vacuum->seat = &vacuum->seats[seat];
	vacuum->tally = &vacuum->seat->tally;
}

static void
initialize(Vacuum *vacuum, VacuumShared *shared, const VacuumShared *template)
{
	memset(shared, 0, dead_items_offset(template));
	*shared = *template;
	state_attach(vacuum, shared, 0);

	SpinLockInit(&shared->mutex);
	ConditionVariableInit(&shared->phase_changed);
	ConditionVariableInit(&shared->worker_changed);
	ConditionVariableInit(&shared->index_advanced);
	pg_atomic_init_u32(&shared->busy_processes, 0);
	pg_atomic_init_u32(&shared->work_claimed, 0);
	pg_atomic_init_u32(&shared->eager_successes, 0);
	pg_atomic_init_u32(&shared->failsafe, 0);
	pg_atomic_init_u32(&shared->cost_delay_microseconds, 0);
	pg_atomic_init_u32(&shared->cost_limit, 1);
	brake_recall(&shared->brake);

	for (int seat = 0; seat < shared->seat_count; seat++)
	{
		vacuum->seats[seat].tally.oldest_xid = shared->cutoffs.OldestXmin;
		vacuum->seats[seat].tally.oldest_multixact = shared->cutoffs.OldestMxact;
	}
	dead_items_init(vacuum->dead_items, shared->dead_items_size);
}

/* Stock takes memory only as it needs it, so the full size must not be a condition. */
void
state_allocate_private(Vacuum *vacuum, VacuumShared *template)
{
	for (;;)
	{
		bool can_shrink = template->dead_items_size >= 2 * LEAST_DEAD_ITEMS_SIZE;
		void *memory = palloc_extended(dead_items_offset(template) + template->dead_items_size,
									   MCXT_ALLOC_HUGE | (can_shrink ? MCXT_ALLOC_NO_OOM : 0));

		if (memory != NULL)
		{
			initialize(vacuum, memory, template);
			return;
		}
		template->dead_items_size /= 2;
	}
}

/* Raises an error if the segment, or what launching workers needs beside it, cannot be had. */
static void
create_segment(void *argument)
{
	SegmentRequest *request = argument;

	(void) GetSessionDsmHandle();
	if (request->size > 0)
		request->segment = dsm_create(request->size, 0);
	dsm_detach(dsm_create(LAUNCH_BYTES(request->seats), 0));

	/* It has to outlive the attempt. */
	if (request->size > 0)
		dsm_pin_mapping(request->segment);
}

static bool
is_no_cancel(int sqlstate)
{
	return ERRCODE_TO_CATEGORY(sqlstate) != ERRCODE_OPERATOR_INTERVENTION;
}

/* Returns false if there is too little shared memory. */
bool
state_allocate_shared(Vacuum *vacuum, const VacuumShared *template)
{
	SegmentRequest request = {dead_items_offset(template) + template->dead_items_size,
							  template->seat_count, NULL};

	if (!attempt(create_segment, &request, is_no_cancel))
		return false;
	dsm_unpin_mapping(request.segment);
	vacuum->leader->segment = request.segment;
	initialize(vacuum, dsm_segment_address(request.segment), template);
	return true;
}

/* If there is too little shared memory, this returns false and ends the progress report. */
bool
state_can_launch(int seats)
{
	SegmentRequest request = {.seats = seats};

	return attempt(create_segment, &request, is_no_cancel);
}

/* Fills in what every process needs to work on the table. */
void
state_open_table(Vacuum *vacuum, Relation table)
{
	vacuum->table = table;
	vacuum->schema_name = get_namespace_name(RelationGetNamespace(table));
	vacuum->table_name = pstrdup(RelationGetRelationName(table));
	vacuum->visibility = GlobalVisTestFor(table);
	vacuum->fates.survives_crash = RelationIsPermanent(table);
	vacuum->map_buffer = InvalidBuffer;
	vacuum->phase = PHASE_NONE;
	vacuum->block = InvalidBlockNumber;
}

void
state_release_map_buffer(Vacuum *vacuum)
{
	if (BufferIsValid(vacuum->map_buffer))
		ReleaseBuffer(vacuum->map_buffer);
	vacuum->map_buffer = InvalidBuffer;
}

/* Exact between phases; during one, good enough to show progress. */
Tally
state_total(const Vacuum *vacuum)
{
	Tally total = vacuum->seats[0].tally;

	for (int seat = 1; seat < vacuum->shared->seat_count; seat++)
	{
		const Tally *tally = &vacuum->seats[seat].tally;

		for (size_t i = 0; i < offsetof(Tally, nonempty_pages) / sizeof(int64); i++)
			((int64 *) &total)[i] += ((const int64 *) tally)[i];

		total.nonempty_pages = Max(total.nonempty_pages, tally->nonempty_pages);
		total.conflict_horizon = xid_newer(total.conflict_horizon, tally->conflict_horizon);
		total.oldest_xid = xid_older(total.oldest_xid, tally->oldest_xid);
		if (MultiXactIdPrecedes(tally->oldest_multixact, total.oldest_multixact))
			total.oldest_multixact = tally->oldest_multixact;
	}
	return total;
}
