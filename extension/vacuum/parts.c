/*
 * parts.c
 *	  Lays the modules' shared state out in one piece of memory, and connects a process to it.
 *
 * The memory is a dynamic shared segment if there are workers, and otherwise private.
 * It holds no pointers, except into the server's main shared memory.  Each module says how
 * much it needs, and initialises its own.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/table.h"
#include "storage/bufmgr.h"

#include "vacuum/parts.h"

typedef enum Part
{
	PART_TERMS,
	PART_THROTTLE,
	PART_FAILSAFE,
	PART_LAUNCH,
	PART_CREW,
	PART_TALLIES,
	PART_HEAP,
	PART_INDEXES,
	PART_BOARD,
	PART_DEAD_ITEMS,
	PART_COUNT
} Part;

static Size
size_of(const Terms *terms, Part part)
{
	const Size sizes[PART_COUNT] = {
		[PART_TERMS] = sizeof(Terms),
		[PART_THROTTLE] = sizeof(ThrottleShared),
		[PART_FAILSAFE] = sizeof(FailsafeShared),
		[PART_LAUNCH] = launch_shared_size(terms->seat_count),
		[PART_CREW] = crew_shared_size(terms->seat_count),
		[PART_TALLIES] = tallies_size(terms->seat_count),
		[PART_HEAP] = heap_work_shared_size(terms->seat_count),
		[PART_INDEXES] = index_work_shared_size(terms->index_count),
		[PART_BOARD] = board_size(terms),
		[PART_DEAD_ITEMS] = terms->dead_items_size,
	};

	return sizes[part];
}

static Size
offset_of(const Terms *terms, Part part)
{
	Size offset = 0;

	for (Part earlier = 0; earlier < part; earlier++)
		offset += CACHELINEALIGN(size_of(terms, earlier));
	return offset;
}

static void *
find(void *memory, Part part)
{
	return (char *) memory + offset_of(memory, part);
}

Size
parts_size(const Terms *terms)
{
	return offset_of(terms, PART_COUNT);
}

Size
parts_layout(void)
{
	const Terms sample = {.seat_count = 2, .index_count = 1};
	Size sum = 0;

	for (Part part = 0; part < PART_COUNT; part++)
		sum += size_of(&sample, part);
	return sum;
}

static void
init_shared(void *memory, const Terms *terms, Relation *indexes)
{
	*(Terms *) memory = *terms;
	throttle_init_shared(find(memory, PART_THROTTLE));
	failsafe_init_shared(find(memory, PART_FAILSAFE));
	launch_init_shared(find(memory, PART_LAUNCH), terms->seat_count);
	crew_init_shared(find(memory, PART_CREW), terms->seat_count);
	tallies_init(find(memory, PART_TALLIES), terms->seat_count);
	heap_work_init_shared(find(memory, PART_HEAP), terms);
	index_work_init_shared(find(memory, PART_INDEXES), terms, indexes);
	board_init(find(memory, PART_BOARD), terms);
	dead_items_init(find(memory, PART_DEAD_ITEMS), terms->dead_items_size);
}

static Parts *
attach(void *memory, int seat, Relation table, Relation *indexes, PhaseWork work)
{
	Parts *parts = palloc(sizeof(Parts));
	Process *process = &parts->process;
	const Terms *terms = memory;

	*process = (Process){
		.terms = terms,
		.table = table,
		.seat = seat,
		.dead_items = find(memory, PART_DEAD_ITEMS),
		.tallies = find(memory, PART_TALLIES),
		.tally = tallies_own(find(memory, PART_TALLIES), seat),
		.crew = crew_attach(find(memory, PART_CREW), terms, &process->tick, work, parts),
	};
	position_init(&process->position, table);
	throttle_attach(&process->throttle, find(memory, PART_THROTTLE),
					(ThrottleCounts){&process->tally->of[BRAKED_MICROSECONDS],
									 &process->tally->of[COMPRESSED_IMAGES]});
	failsafe_attach(&process->failsafe, find(memory, PART_FAILSAFE), &terms->cutoffs,
					&process->throttle);
	tick_init(&process->tick, &process->failsafe, &process->throttle);

	heap_work_attach(&parts->heap, find(memory, PART_HEAP), process, indexes);
	index_work_attach(&parts->indexes, find(memory, PART_INDEXES), find(memory, PART_BOARD),
					  process, indexes);
	parts->launch_shared = find(memory, PART_LAUNCH);
	return parts;
}

Parts *
parts_create(void *memory, const Terms *terms, Relation table, Relation *indexes, PhaseWork work)
{
	Assert(!IsParallelWorker());
	init_shared(memory, terms, indexes);
	return attach(memory, 0, table, indexes, work);
}

/* The leader holds the same lock, and we are in its group. */
Parts *
parts_attach_worker(void *memory, PhaseWork work)
{
	const Terms *terms = memory;
	Relation table = table_open(terms->table, ShareUpdateExclusiveLock);
	Relation *indexes = index_work_open_in_worker(find(memory, PART_INDEXES), terms);
	Parts *parts = attach(memory, 1 + ParallelWorkerNumber, table, indexes, work);

	parts->process.ring = GetAccessStrategyWithSize(BAS_VACUUM, terms->ring_kilobytes);
	return parts;
}
