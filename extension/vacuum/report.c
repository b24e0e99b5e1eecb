/*
 * report.c
 *	  The messages of VERBOSE, and of the server log.
 *
 * People parse stock's lines, so those are the same to the letter.  Ours come
 * in a message of their own, each line beginning with "pg_upkeep:".
 */
#include "postgres.h"

#include "access/multixact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/timestamp.h"

#include "compat/vacuum.h"
#include "evidence/work.h"
#include "vacuum/report.h"

#define line appendStringInfo

/* For %lld. */
#define BIG(count) ((long long) (count))

/* All that the lines are made from. */
typedef struct Figures
{
	const Process *process;
	const Terms *terms;
	const IndexWork *indexes;
	const Outcome *outcome;
	Tally total;
	double seconds;
	BufferUsage buffers;
	WalUsage wal;
} Figures;

static bool
is_verbose(const VacuumParams *params)
{
	return (params->options & VACOPT_VERBOSE) != 0;
}

static double
percent_of_table(const Figures *figures, int64 pages)
{
	BlockNumber whole = figures->terms->table_pages;

	return whole == 0 ? 100.0 : 100.0 * (double) pages / whole;
}

Report
report_start_clock(const VacuumParams *params)
{
	Report report = {params, GetCurrentTimestamp(), .buffers = pgBufferUsage, .wal = pgWalUsage};

	if (is_verbose(params) || params->COMPAT_LOG_MIN_DURATION >= 0)
		pg_rusage_init(&report.usage);
	return report;
}

void
report_start(const Process *process)
{
	const Terms *terms = process->terms;

	if (terms->verbose)
		ereport(INFO, errmsg("%svacuuming \"%s\"", terms->aggressive ? "aggressively " : "",
							 position_full_name(&process->position)));

	if (terms->short_of_shared_memory)
	{
		const char *name = position_full_name(&process->position);

		ereport(
			terms->verbose ? INFO : LOG,
			terms->seat_count > 1 ?
				errmsg(
					"pg_upkeep: too little shared memory, so the dead items of \"%s\" get only %zu kB",
					name, terms->dead_items_size / 1024) :
				errmsg("pg_upkeep: too little shared memory, so \"%s\" is vacuumed without workers",
					   name),
			errhint("In a container, enlarge /dev/shm."));
	}
}

static void
append_heading(StringInfo text, const Figures *figures, bool is_wraparound)
{
	if (figures->terms->verbose)
		line(text, "finished vacuuming");
	else
		line(text, "automatic %svacuum %sof table", figures->terms->aggressive ? "aggressive " : "",
			 is_wraparound ? "to prevent wraparound " : "");
	line(text, " \"%s\": index scans: %d\n", position_full_name(&figures->process->position),
		 figures->indexes->rounds);
}

static void
append_rows(StringInfo text, const Figures *figures)
{
	const Outcome *outcome = figures->outcome;
	const Tally *total = &figures->total;

	line(text, "pages: %u removed, %u remain, %lld scanned (%.2f%% of total)",
		 figures->terms->table_pages - outcome->remaining_pages, outcome->remaining_pages,
		 BIG(total->of[SCANNED_PAGES]), percent_of_table(figures, total->of[SCANNED_PAGES]));
	if (COMPAT_HAS_LONGER_REPORT)
		line(text, ", %lld eagerly scanned", BIG(total->of[EAGER_PAGES]));

	line(text, "\ntuples: %lld removed, %lld remain, %lld are dead but not yet removable\n",
		 BIG(total->of[REMOVED_TUPLES]), BIG(outcome->remaining_tuples),
		 BIG(total->of[RECENTLY_DEAD_TUPLES]));
	if (total->of[MISSED_TUPLES] > 0)
		line(
			text,
			"tuples missed: %lld dead from %lld pages not removed due to cleanup lock contention\n",
			BIG(total->of[MISSED_TUPLES]), BIG(total->of[MISSED_PAGES]));
}

static void
append_freezing(StringInfo text, const Figures *figures)
{
	const Outcome *outcome = figures->outcome;
	const Tally *total = &figures->total;
	const struct VacuumCutoffs *cutoffs = &figures->terms->cutoffs;

	line(text, "removable cutoff: %u, which was %d XIDs old when operation ended\n",
		 cutoffs->OldestXmin, (int32) (ReadNextTransactionId() - cutoffs->OldestXmin));
	if (TransactionIdIsValid(outcome->new_frozen_xid))
		line(text, "new relfrozenxid: %u, which is %d XIDs ahead of previous value\n",
			 outcome->new_frozen_xid, (int32) (outcome->new_frozen_xid - cutoffs->relfrozenxid));
	if (MultiXactIdIsValid(outcome->new_min_multixact))
		line(text, "new relminmxid: %u, which is %d MXIDs ahead of previous value\n",
			 outcome->new_min_multixact,
			 (int32) (outcome->new_min_multixact - cutoffs->relminmxid));

	line(text, "frozen: %lld pages from table (%.2f%% of total) had %lld tuples frozen\n",
		 BIG(total->of[FROZEN_PAGES]), percent_of_table(figures, total->of[FROZEN_PAGES]),
		 BIG(total->of[FROZEN_TUPLES]));
	if (COMPAT_HAS_LONGER_REPORT)
		line(
			text,
			"visibility map: %lld pages set all-visible, %lld pages set all-frozen (%lld were all-visible)\n",
			BIG(total->of[NEWLY_VISIBLE_PAGES]), BIG(total->of[NEWLY_FROZEN_PAGES]),
			BIG(total->of[NEWLY_FROZEN_VISIBLE_PAGES]));
}

static void
append_indexes(StringInfo text, const Figures *figures)
{
	const Outcome *outcome = figures->outcome;
	const Tally *total = &figures->total;
	bool by_failsafe = failsafe_has_fired(&figures->process->failsafe);
	bool vacuumed = !outcome->bypassed_indexes && !by_failsafe;
	const char *verdict;

	if (vacuumed)
		verdict = figures->indexes->rounds > 0 ? "needed" : "not needed";
	else
		verdict = by_failsafe ? "bypassed by failsafe" : "bypassed";
	line(text,
		 "index scan %s: %lld pages from table (%.2f%% of total) %s %lld dead item identifiers%s\n",
		 verdict, BIG(total->of[DEAD_ITEM_PAGES]),
		 percent_of_table(figures, total->of[DEAD_ITEM_PAGES]), vacuumed ? "had" : "have",
		 BIG(total->of[DEAD_ITEMS]), vacuumed ? " removed" : "");

	for (int i = 0; i < figures->terms->index_count; i++)
	{
		const IndexBulkDeleteResult *result = &figures->indexes->shared->jobs[i].result;

		if (figures->indexes->shared->jobs[i].has_result)
			line(
				text,
				"index \"%s\": pages: %u in total, %u newly deleted, %u currently deleted, %u reusable\n",
				RelationGetRelationName(figures->indexes->indexes[i]), result->num_pages,
				result->pages_newly_deleted, result->pages_deleted, result->pages_free);
	}
}

static double
megabytes_a_second(int64 blocks, double seconds)
{
	return seconds > 0 ? (double) blocks * BLCKSZ / (1024 * 1024) / seconds : 0;
}

static void
append_usage(StringInfo text, const Figures *figures)
{
	const BufferUsage *buffers = &figures->buffers;

	if (compat_cost_delay_time() >= 0)
		line(text, "delay time: %.3f ms\n", compat_cost_delay_time());
	if (track_io_timing)
		line(text, "I/O timings: read: %.3f ms, write: %.3f ms\n",
			 INSTR_TIME_GET_MILLISEC(buffers->shared_blk_read_time),
			 INSTR_TIME_GET_MILLISEC(buffers->shared_blk_write_time));

	line(text, "avg read rate: %.3f MB/s, avg write rate: %.3f MB/s\n",
		 megabytes_a_second(buffers->shared_blks_read, figures->seconds),
		 megabytes_a_second(buffers->shared_blks_dirtied, figures->seconds));
	line(text, "buffer usage: %lld hits, %lld %s, %lld dirtied\n", BIG(buffers->shared_blks_hit),
		 BIG(buffers->shared_blks_read), COMPAT_HAS_LONGER_REPORT ? "reads" : "misses",
		 BIG(buffers->shared_blks_dirtied));

	line(text, "WAL usage: %lld records, %lld full page images, %lld bytes",
		 BIG(figures->wal.wal_records), BIG(figures->wal.wal_fpi), BIG(figures->wal.wal_bytes));
	if (compat_wal_image_bytes(&figures->wal) >= 0)
		line(text, ", %lld full page image bytes", BIG(compat_wal_image_bytes(&figures->wal)));
	if (COMPAT_HAS_LONGER_REPORT)
		line(text, ", %lld buffers full", BIG(compat_wal_buffers_full(&figures->wal)));
}

static void
append_memory(StringInfo text, Emptyings emptyings)
{
	line(text,
		 "\nmemory usage: dead item storage %.2f MB accumulated across %d %s (limit %.2f MB each)",
		 (double) emptyings.bytes / (1024 * 1024), emptyings.count,
		 emptyings.count == 1 ? "reset" : "resets", (double) maintenance_work_mem / 1024);
}

/* Moving the start back makes the workers' time count as the leader's. */
static void
append_processor_time(StringInfo text, PGRUsage start, ProcessorTime workers)
{
	timersub(&start.ru.ru_utime, &workers.user, &start.ru.ru_utime);
	timersub(&start.ru.ru_stime, &workers.system, &start.ru.ru_stime);
	line(text, "\nsystem usage: %s", pg_rusage_show(&start));
}

static void
append_own_lines(StringInfo text, const Figures *figures)
{
	const Outcome *outcome = figures->outcome;
	const Tally *total = &figures->total;
	const Tally *own = figures->process->tally;
	const Progress *progress = figures->process->progress;
	const char *pace = throttle_describe_pace(&figures->process->throttle);

	line(text, "pg_upkeep: workers: %d planned, %d launched", figures->terms->workers_planned,
		 outcome->workers_launched);
	if (outcome->workers_launched > 0)
		line(text, "; they scanned %lld pages, processed %lld indexes and finished %lld pages",
			 BIG(total->of[SCANNED_PAGES] - own->of[SCANNED_PAGES]),
			 BIG(total->of[PROCESSED_INDEXES] - own->of[PROCESSED_INDEXES]),
			 BIG(total->of[REVISITED_PAGES] - own->of[REVISITED_PAGES]));

	line(
		text,
		"\npg_upkeep: time: scan %.3f s, indexes %.3f s, finish %.3f s, cleanup %.3f s, truncate %.3f s",
		progress_phase_seconds(progress, PHASE_SCAN),
		progress_phase_seconds(progress, PHASE_INDEXES),
		progress_phase_seconds(progress, PHASE_FINISH),
		progress_phase_seconds(progress, PHASE_CLEANUP),
		progress_phase_seconds(progress, PHASE_TRUNCATE));
	line(text, "\npg_upkeep: pages: %lld skipped, %lld sampled, %lld bridged, %lld deferred",
		 BIG(total->of[SKIPPED_PAGES]), BIG(outcome->sampled_pages), BIG(total->of[BRIDGED_PAGES]),
		 BIG(total->of[DEFERRED_PAGES]));
	if (total->of[SWEPT_PAGES] > 0)
		line(text, "\npg_upkeep: B-tree pages: %lld swept, %lld by helpers, %lld after splits",
			 BIG(total->of[SWEPT_PAGES]), BIG(total->of[HELPED_PAGES]),
			 BIG(total->of[FOLLOWED_PAGES]));

	if (failsafe_has_fired(&figures->process->failsafe))
		line(text, "\npg_upkeep: ring: dropped by failsafe");
	else if (figures->terms->ring_kilobytes == 0)
		line(text, "\npg_upkeep: ring: none");
	else
		line(text, "\npg_upkeep: ring: %d kB for each process", figures->terms->ring_kilobytes);

	if (total->of[COMPRESSED_IMAGES] > 0)
		line(text, "\npg_upkeep: WAL compression: %lld page images",
			 BIG(total->of[COMPRESSED_IMAGES]));
	if (total->of[BRAKED_MICROSECONDS] > 0)
		line(text, "\npg_upkeep: WAL brake: %.3f s, summed over all processes",
			 (double) total->of[BRAKED_MICROSECONDS] / USECS_PER_SEC);
	if (pace != NULL)
		line(text, "\n%s", pace);
}

static void
add_to_totals(EngineTotals *totals, const Figures *figures)
{
	totals->tables++;
	totals->pages_scanned += figures->total.of[SCANNED_PAGES];
	totals->pages_dirtied += figures->buffers.shared_blks_dirtied;
	totals->tuples_removed += figures->total.of[REMOVED_TUPLES];
	if (!figures->outcome->bypassed_indexes)
		totals->items_freed += figures->total.of[DEAD_ITEMS];
	totals->tuples_not_removable += figures->total.of[RECENTLY_DEAD_TUPLES];
	totals->wal_bytes += (int64) figures->wal.wal_bytes;
	totals->workers_launched = Max(totals->workers_launched, figures->outcome->workers_launched);
}

/* The processes pause for a limit on WAL each by itself, so their average counts. */
static void
add_to_work(const Figures *figures)
{
	int64 braked =
		figures->total.of[BRAKED_MICROSECONDS] / (1 + figures->outcome->workers_launched);
	double paced = throttle_paced_seconds(&figures->process->throttle);

	work_add(&(Work){{
		[WORK_TABLES] = 1,
		[WORK_PAGES_SCANNED] = figures->total.of[SCANNED_PAGES],
		[WORK_PAGES_DIRTIED] = figures->buffers.shared_blks_dirtied,
		[WORK_ROWS_REMOVED] = figures->total.of[REMOVED_TUPLES],
		[WORK_ROWS_FROZEN] = figures->total.of[FROZEN_TUPLES],
		[WORK_WAL_BYTES] = (int64) figures->wal.wal_bytes,
		[WORK_MICROSECONDS] = (int64) (figures->seconds * USECS_PER_SEC),
		[WORK_PAUSED_MICROSECONDS] = braked + (int64) (paced * USECS_PER_SEC),
	}});
}

void
report_end(const Report *report, const Parts *parts, const Outcome *outcome, EngineTotals *totals)
{
	const Process *process = &parts->process;
	int log_after = report->params->COMPAT_LOG_MIN_DURATION;
	int level = process->terms->verbose ? INFO : LOG;
	Figures figures = {process, process->terms, &parts->indexes, outcome,
					   .total = tallies_total(process->tallies)};
	StringInfoData text;

	figures.seconds = (double) (GetCurrentTimestamp() - report->started) / USECS_PER_SEC;
	BufferUsageAccumDiff(&figures.buffers, &pgBufferUsage, &report->buffers);
	WalUsageAccumDiff(&figures.wal, &pgWalUsage, &report->wal);
	if (totals != NULL)
		add_to_totals(totals, &figures);
	add_to_work(&figures);

	elog(DEBUG1, "pg_upkeep: vacuumed \"%s\" with %d workers", process->position.table_name,
		 outcome->workers_launched);

	if (!process->terms->verbose && (log_after < 0 || figures.seconds * 1000 < log_after))
		return;

	initStringInfo(&text);
	append_heading(&text, &figures, report->params->is_wraparound);
	append_rows(&text, &figures);
	append_freezing(&text, &figures);
	append_indexes(&text, &figures);
	append_usage(&text, &figures);
	if (COMPAT_REPORTS_MEMORY)
		append_memory(&text, progress_emptyings(process->progress));
	append_processor_time(&text, report->usage, crew_workers_time(process->crew));
	ereport(level, errmsg_internal("%s", text.data));

	resetStringInfo(&text);
	append_own_lines(&text, &figures);
	ereport(level, errmsg_internal("%s", text.data));
}
