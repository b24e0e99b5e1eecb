/*
 * progress.c
 *	  Shows a vacuum in pg_stat_progress_vacuum, and times its phases.
 *
 * Only the leader has a Progress.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"

#include "compat/vacuum.h"
#include "observer.h"
#include "vacuum/run/progress.h"

struct Progress
{
	const Terms *terms;
	const Tallies *tallies;
	DeadItems *dead_items;
	Position *position;

	int index_rounds;
	Emptyings emptyings;
	Tally at_round_start;
	int64 indexes_before_phase;
	instr_time phase_time[PHASE_NONE];
};

static const struct
{
	const char *name;
	int64 stock_phase;
} phases[] = {
	[PHASE_SCAN] = {"scan", PROGRESS_VACUUM_PHASE_SCAN_HEAP},
	[PHASE_INDEXES] = {"indexes", PROGRESS_VACUUM_PHASE_VACUUM_INDEX},
	[PHASE_FINISH] = {"finish", PROGRESS_VACUUM_PHASE_VACUUM_HEAP},
	[PHASE_CLEANUP] = {"cleanup", PROGRESS_VACUUM_PHASE_INDEX_CLEANUP},
	[PHASE_TRUNCATE] = {"truncate", PROGRESS_VACUUM_PHASE_TRUNCATE},
	[PHASE_NONE] = {"statistics", PROGRESS_VACUUM_PHASE_FINAL_CLEANUP},
};

Progress *
progress_create(const Terms *terms, const Tallies *tallies, DeadItems *dead_items,
				Position *position)
{
	Progress *progress = palloc(sizeof(Progress));

	Assert(!IsParallelWorker());
	*progress = (Progress){
		.terms = terms, .tallies = tallies, .dead_items = dead_items, .position = position};
	return progress;
}

void
progress_begin(const Progress *progress)
{
	pgstat_progress_start_command(PROGRESS_COMMAND_VACUUM, progress->terms->table);
	pgstat_progress_update_param(PROGRESS_VACUUM_TOTAL_HEAP_BLKS, progress->terms->table_pages);
	pgstat_progress_update_param(PROGRESS_VACUUM_MAX_DEAD_TUPLE_BYTES,
								 (int64) maintenance_work_mem * 1024);
}

static void
show_phase(const Progress *progress)
{
	pgstat_progress_update_param(PROGRESS_VACUUM_PHASE,
								 phases[progress->position->phase].stock_phase);
	progress_update(progress);
}

void
progress_resume(const Progress *progress)
{
	progress_begin(progress);
	show_phase(progress);
}

void
progress_enter(Progress *progress, Phase phase)
{
	Phase previous = progress->position->phase;
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	if (previous != PHASE_NONE)
		INSTR_TIME_ADD(progress->phase_time[previous], now);
	if (phase != PHASE_NONE)
		INSTR_TIME_SUBTRACT(progress->phase_time[phase], now);

	progress->position->phase = phase;
	progress->indexes_before_phase = tallies_total(progress->tallies).of[PROCESSED_INDEXES];
	show_phase(progress);
	observe(phases[phase].name, InvalidBlockNumber);
}

void
progress_count_index_round(Progress *progress)
{
	progress->index_rounds++;
}

int
progress_index_rounds(const Progress *progress)
{
	return progress->index_rounds;
}

void
progress_count_emptying(Progress *progress)
{
	progress->emptyings.count++;
	progress->emptyings.bytes += (int64) dead_items_bytes(progress->dead_items);
}

Emptyings
progress_emptyings(const Progress *progress)
{
	return progress->emptyings;
}

void
progress_begin_round(Progress *progress)
{
	progress->at_round_start = tallies_total(progress->tallies);
}

double
progress_phase_seconds(const Progress *progress, Phase phase)
{
	Assert(phase != progress->position->phase);
	return INSTR_TIME_GET_DOUBLE(progress->phase_time[phase]);
}

static int64
passed_blocks(const Tally *tally)
{
	return tally->of[SCANNED_PAGES] + tally->of[SKIPPED_PAGES];
}

/*
 * Stock shows the block that it has reached.  Our processes work far apart, so this
 * counts the blocks of earlier rounds, and a share of this round's as it is finished.
 */
static int64
vacuumed_blocks(const Progress *progress, const Tally *total)
{
	const Tally *before = &progress->at_round_start;
	int64 in_round = passed_blocks(total) - passed_blocks(before);
	int64 revisited = total->of[REVISITED_PAGES] - before->of[REVISITED_PAGES];
	uint32 noted = dead_items_pages(progress->dead_items);
	Phase phase = progress->position->phase;

	if (phase > PHASE_FINISH)
		return progress->terms->table_pages;
	if (phase < PHASE_FINISH || noted == 0)
		return passed_blocks(before);
	return passed_blocks(before) + (int64) ((double) in_round * (double) revisited / noted);
}

void
progress_update(const Progress *progress)
{
	Tally total = tallies_total(progress->tallies);
	Phase phase = progress->position->phase;
	bool in_indexes = phase == PHASE_INDEXES || phase == PHASE_CLEANUP;
	const int columns[] = {
		PROGRESS_VACUUM_HEAP_BLKS_SCANNED, PROGRESS_VACUUM_HEAP_BLKS_VACUUMED,
		PROGRESS_VACUUM_NUM_INDEX_VACUUMS, PROGRESS_VACUUM_DEAD_TUPLE_BYTES,
		PROGRESS_VACUUM_NUM_DEAD_ITEM_IDS, PROGRESS_VACUUM_INDEXES_TOTAL,
		PROGRESS_VACUUM_INDEXES_PROCESSED,
	};
	const int64 values[] = {
		passed_blocks(&total),
		vacuumed_blocks(progress, &total),
		progress->index_rounds,
		(int64) dead_items_bytes(progress->dead_items),
		total.of[DEAD_ITEMS] - progress->at_round_start.of[DEAD_ITEMS],
		in_indexes ? progress->terms->index_count : 0,
		in_indexes ? total.of[PROCESSED_INDEXES] - progress->indexes_before_phase : 0,
	};

	pgstat_progress_update_multi_param(lengthof(columns), columns, values);
	compat_show_vacuum_mode(progress->terms->aggressive);
}
