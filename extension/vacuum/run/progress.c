/*
 * progress.c
 *	  Shows where a vacuum is: in pg_stat_progress_vacuum, and in error messages.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "observer.h"
#include "vacuum/run/progress.h"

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

static void
describe_heap_position(const Vacuum *vacuum, const char *activity)
{
	const char *schema = vacuum->schema_name;
	const char *table = vacuum->table_name;

	if (!BlockNumberIsValid(vacuum->block))
		errcontext("while %s relation \"%s.%s\"", activity, schema, table);
	else if (!OffsetNumberIsValid(vacuum->offset))
		errcontext("while %s block %u of relation \"%s.%s\"", activity, vacuum->block, schema,
				   table);
	else
		errcontext("while %s block %u offset %u of relation \"%s.%s\"", activity, vacuum->block,
				   vacuum->offset, schema, table);
}

static void
describe_position(void *argument)
{
	const Vacuum *vacuum = argument;

	if (vacuum->index_name != NULL)
		errcontext("while %s index \"%s\" of relation \"%s.%s\"",
				   vacuum->phase == PHASE_CLEANUP ? "cleaning up" : "vacuuming", vacuum->index_name,
				   vacuum->schema_name, vacuum->table_name);
	else if (vacuum->phase == PHASE_TRUNCATE)
		errcontext("while truncating relation \"%s.%s\" to %u blocks", vacuum->schema_name,
				   vacuum->table_name, vacuum->block);
	else if (vacuum->phase != PHASE_NONE)
		describe_heap_position(vacuum, vacuum->phase == PHASE_SCAN ? "scanning" : "vacuuming");
}

void
progress_push_error_context(Vacuum *vacuum)
{
	vacuum->error_context.callback = describe_position;
	vacuum->error_context.arg = vacuum;
	vacuum->error_context.previous = error_context_stack;
	error_context_stack = &vacuum->error_context;
}

const char *
progress_database_name(const Vacuum *vacuum)
{
	if (vacuum->leader->database_name == NULL)
		vacuum->leader->database_name = get_database_name(MyDatabaseId);
	return vacuum->leader->database_name;
}

void
progress_begin(const Vacuum *vacuum)
{
	pgstat_progress_start_command(PROGRESS_COMMAND_VACUUM, RelationGetRelid(vacuum->table));
	pgstat_progress_update_param(PROGRESS_VACUUM_TOTAL_HEAP_BLKS, vacuum->shared->table_pages);
	pgstat_progress_update_param(PROGRESS_VACUUM_MAX_DEAD_TUPLE_BYTES,
								 (int64) maintenance_work_mem * 1024);
}

/* The server ends the report when it rolls a subtransaction back. */
void
progress_resume(const Vacuum *vacuum)
{
	progress_begin(vacuum);
	pgstat_progress_update_param(PROGRESS_VACUUM_PHASE, phases[vacuum->phase].stock_phase);
	progress_update(vacuum);
}

/* Ends the previous phase's time, and starts this one's. */
void
progress_enter(Vacuum *vacuum, Phase phase)
{
	Leader *leader = vacuum->leader;
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	if (vacuum->phase != PHASE_NONE)
		INSTR_TIME_ADD(leader->phase_time[vacuum->phase], now);
	if (phase != PHASE_NONE)
		INSTR_TIME_SUBTRACT(leader->phase_time[phase], now);

	vacuum->phase = phase;
	leader->indexes_before_phase = state_total(vacuum).processed_indexes;
	pgstat_progress_update_param(PROGRESS_VACUUM_PHASE, phases[phase].stock_phase);
	progress_update(vacuum);
	observe(phases[phase].name, InvalidBlockNumber);
}

/*
 * Stock shows the block that it has reached.  Our processes work far apart, so
 * this counts the blocks that are done, and those of a round in proportion.
 */
static int64
vacuumed_blocks(const Vacuum *vacuum, const Tally *total)
{
	const Tally *before = &vacuum->leader->at_round_start;
	int64 earlier = before->scanned_pages + before->skipped_pages;
	int64 in_round = total->scanned_pages + total->skipped_pages - earlier;
	uint32 noted = dead_items_pages(vacuum->dead_items);

	if (vacuum->phase > PHASE_FINISH)
		return vacuum->shared->table_pages;
	if (vacuum->phase < PHASE_FINISH || noted == 0)
		return earlier;
	return earlier +
		   (int64) ((double) in_round * (total->revisited_pages - before->revisited_pages) / noted);
}

void
progress_update(const Vacuum *vacuum)
{
	const Leader *leader = vacuum->leader;
	Tally total = state_total(vacuum);
	bool in_indexes = vacuum->phase == PHASE_INDEXES || vacuum->phase == PHASE_CLEANUP;
	const int columns[] = {
		PROGRESS_VACUUM_HEAP_BLKS_SCANNED, PROGRESS_VACUUM_HEAP_BLKS_VACUUMED,
		PROGRESS_VACUUM_NUM_INDEX_VACUUMS, PROGRESS_VACUUM_DEAD_TUPLE_BYTES,
		PROGRESS_VACUUM_NUM_DEAD_ITEM_IDS, PROGRESS_VACUUM_INDEXES_TOTAL,
		PROGRESS_VACUUM_INDEXES_PROCESSED,
	};
	const int64 values[] = {
		total.scanned_pages + total.skipped_pages,
		vacuumed_blocks(vacuum, &total),
		leader->index_rounds,
		(int64) dead_items_bytes(vacuum->dead_items),
		total.dead_items - leader->at_round_start.dead_items,
		in_indexes ? vacuum->shared->index_count : 0,
		in_indexes ? total.processed_indexes - leader->indexes_before_phase : 0,
	};

	pgstat_progress_update_multi_param(lengthof(columns), columns, values);
}
