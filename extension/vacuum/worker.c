/*
 * worker.c
 *	  What a process does in each phase, and the life of a parallel worker.
 */
#include "postgres.h"

#include "access/table.h"

#include "vacuum/heap/finish.h"
#include "vacuum/heap/scan.h"
#include "vacuum/index/indexes.h"
#include "vacuum/parts.h"
#include "vacuum/worker.h"

static const struct
{
	void (*on_heap)(HeapWork *heap);
	void (*on_indexes)(IndexWork *work);
} phases[] = {
	[PHASE_SCAN] = {.on_heap = scan_work},
	[PHASE_INDEXES] = {.on_indexes = indexes_work},
	[PHASE_FINISH] = {.on_heap = finish_work},
	[PHASE_CLEANUP] = {.on_indexes = indexes_work},
};

void
worker_do_phase(void *argument, Phase phase)
{
	Parts *parts = argument;
	Process *process = &parts->process;
	Phase outside = process->position.phase;

	Assert(phase < lengthof(phases));
	process->position.phase = phase;
	throttle_join(&process->throttle);
	tick_check(&process->tick);

	if (phases[phase].on_heap != NULL)
		phases[phase].on_heap(&parts->heap);
	else
		phases[phase].on_indexes(&parts->indexes);

	throttle_leave(&process->throttle);
	process->position.phase = outside;
}

void
upkeep_worker_main(dsm_segment *unused, shm_toc *contents)
{
	dsm_segment *segment = launch_attach(contents, parts_layout());
	Parts *parts = parts_attach_worker(dsm_segment_address(segment), worker_do_phase);
	Process *process = &parts->process;

	throttle_begin(&process->throttle);
	position_push_context(&process->position);
	launch_report_ready(parts->launch_shared);
	crew_serve(process->crew);
	position_pop_context(&process->position);

	vac_close_indexes(parts->indexes.count, parts->indexes.indexes, RowExclusiveLock);
	table_close(process->table, ShareUpdateExclusiveLock);
	crew_write_receipt(process->crew);
	dsm_detach(segment);
}
