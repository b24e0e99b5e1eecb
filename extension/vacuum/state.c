/*
 * state.c
 *	  Sets up the state of a vacuum, in shared or in private memory.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/session.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/resowner.h"

#include "vacuum/state.h"

/* More than the server allocates to launch workers, where running out is an error. */
#define LAUNCH_BYTES(seats) ((Size) (256 + 32 * (seats)) * 1024)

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

void
state_allocate_private(Vacuum *vacuum, const VacuumShared *template)
{
	Size size = dead_items_offset(template) + template->dead_items_size;

	initialize(vacuum, palloc_extended(size, MCXT_ALLOC_HUGE), template);
}

/*
 * Returns NULL if the segment, or what launching workers needs beside it, cannot
 * be had.  The server reports that as an error, hence the subtransaction.
 */
static dsm_segment *
try_to_create_segment(Size size, int seats)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	dsm_segment *volatile segment = NULL;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		(void) GetSessionDsmHandle();
		segment = dsm_create(size, 0);
		dsm_detach(dsm_create(LAUNCH_BYTES(seats), 0));
		dsm_pin_mapping(segment);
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
	{
		dsm_unpin_mapping(segment);
		return segment;
	}
	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION)
		ReThrowError(error);
	elog(DEBUG1, "pg_upkeep: %s", error->message);
	return NULL;
}

/* Returns false if there is too little shared memory. */
bool
state_allocate_shared(Vacuum *vacuum, const VacuumShared *template)
{
	Size size = dead_items_offset(template) + template->dead_items_size;
	dsm_segment *segment = try_to_create_segment(size, template->seat_count);

	if (segment == NULL)
		return false;
	vacuum->leader->segment = segment;
	initialize(vacuum, dsm_segment_address(segment), template);
	return true;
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
