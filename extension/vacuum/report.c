/*
 * report.c
 *	  The messages of VERBOSE, and of the server log.
 *
 * People parse stock's lines, so those are the same to the letter.  Ours come
 * in a message of their own, each line beginning with "pg_upkeep:".
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/timestamp.h"

#include "compat/vacuum.h"
#include "vacuum/run/progress.h"
#include "vacuum/report.h"

#define line appendStringInfo

/* For %lld. */
#define BIG(count) ((long long) (count))

typedef struct Usage
{
	double seconds;
	BufferUsage buffers;
	WalUsage wal;
} Usage;

static bool
is_verbose(const Leader *leader)
{
	return (leader->options->params.options & VACOPT_VERBOSE) != 0;
}

static const char *
full_name(const Vacuum *vacuum)
{
	return psprintf("%s.%s.%s", progress_database_name(vacuum), vacuum->schema_name,
					vacuum->table_name);
}

static double
percent_of_table(const Vacuum *vacuum, int64 pages)
{
	BlockNumber whole = vacuum->shared->table_pages;

	return whole == 0 ? 100.0 : 100.0 * (double) pages / whole;
}

void
report_start_clock(Leader *leader)
{
	leader->started = GetCurrentTimestamp();
	leader->buffers_at_start = pgBufferUsage;
	leader->wal_at_start = pgWalUsage;
	if (is_verbose(leader) || leader->options->params.log_min_duration >= 0)
		pg_rusage_init(&leader->usage_at_start);
}

void
report_start(const Vacuum *vacuum)
{
	const Leader *leader = vacuum->leader;
	const VacuumShared *shared = vacuum->shared;

	if (is_verbose(leader))
		ereport(INFO, errmsg("%svacuuming \"%s\"", shared->aggressive ? "aggressively " : "",
							 full_name(vacuum)));

	if (leader->short_of_shared_memory)
		ereport(
			is_verbose(leader) ? INFO : LOG,
			shared->seat_count > 1 ?
				errmsg(
					"pg_upkeep: too little shared memory, so the dead items of \"%s\" get only %zu kB",
					full_name(vacuum), shared->dead_items_size / 1024) :
				errmsg("pg_upkeep: too little shared memory, so \"%s\" is vacuumed without workers",
					   full_name(vacuum)),
			errhint("In a container, enlarge /dev/shm."));
}

static void
append_heading(StringInfo text, const Vacuum *vacuum)
{
	if (is_verbose(vacuum->leader))
		line(text, "finished vacuuming");
	else
		line(text, "automatic %svacuum %sof table", vacuum->shared->aggressive ? "aggressive " : "",
			 vacuum->leader->options->params.is_wraparound ? "to prevent wraparound " : "");
	line(text, " \"%s\": index scans: %d\n", full_name(vacuum), vacuum->leader->index_rounds);
}

static void
append_rows(StringInfo text, const Vacuum *vacuum, const Tally *total)
{
	const Leader *leader = vacuum->leader;

	line(text, "pages: %u removed, %u remain, %lld scanned (%.2f%% of total)",
		 vacuum->shared->table_pages - leader->remaining_pages, leader->remaining_pages,
		 BIG(total->scanned_pages), percent_of_table(vacuum, total->scanned_pages));
	if (COMPAT_HAS_LONGER_REPORT)
		line(text, ", %lld eagerly scanned", BIG(total->eager_pages));

	line(text, "\ntuples: %lld removed, %lld remain, %lld are dead but not yet removable\n",
		 BIG(total->removed_tuples), BIG(leader->remaining_tuples),
		 BIG(total->recently_dead_tuples));
	if (total->missed_tuples > 0)
		line(
			text,
			"tuples missed: %lld dead from %lld pages not removed due to cleanup lock contention\n",
			BIG(total->missed_tuples), BIG(total->missed_pages));
}

static void
append_freezing(StringInfo text, const Vacuum *vacuum, const Tally *total)
{
	const Leader *leader = vacuum->leader;
	const struct VacuumCutoffs *cutoffs = &vacuum->shared->cutoffs;

	line(text, "removable cutoff: %u, which was %d XIDs old when operation ended\n",
		 cutoffs->OldestXmin, (int32) (ReadNextTransactionId() - cutoffs->OldestXmin));
	if (leader->frozen_xid_advanced)
		line(text, "new relfrozenxid: %u, which is %d XIDs ahead of previous value\n",
			 total->oldest_xid, (int32) (total->oldest_xid - cutoffs->relfrozenxid));
	if (leader->min_multixact_advanced)
		line(text, "new relminmxid: %u, which is %d MXIDs ahead of previous value\n",
			 total->oldest_multixact, (int32) (total->oldest_multixact - cutoffs->relminmxid));

	line(text, "frozen: %lld pages from table (%.2f%% of total) had %lld tuples frozen\n",
		 BIG(total->frozen_pages), percent_of_table(vacuum, total->frozen_pages),
		 BIG(total->frozen_tuples));
	if (COMPAT_HAS_LONGER_REPORT)
		line(
			text,
			"visibility map: %lld pages set all-visible, %lld pages set all-frozen (%lld were all-visible)\n",
			BIG(total->newly_visible_pages), BIG(total->newly_frozen_pages),
			BIG(total->newly_frozen_visible_pages));
}

static void
append_indexes(StringInfo text, const Vacuum *vacuum, const Tally *total)
{
	const Leader *leader = vacuum->leader;
	const char *verdict;

	if (leader->vacuums_indexes)
		verdict = leader->index_rounds > 0 ? "needed" : "not needed";
	else
		verdict = leader->failsafe_announced ? "bypassed by failsafe" : "bypassed";
	line(text,
		 "index scan %s: %lld pages from table (%.2f%% of total) %s %lld dead item identifiers%s\n",
		 verdict, BIG(total->dead_item_pages), percent_of_table(vacuum, total->dead_item_pages),
		 leader->vacuums_indexes ? "had" : "have", BIG(total->dead_items),
		 leader->vacuums_indexes ? " removed" : "");

	for (int i = 0; i < vacuum->shared->index_count; i++)
	{
		const IndexBulkDeleteResult *result = &vacuum->jobs[i].result;

		if (vacuum->jobs[i].has_result)
			line(
				text,
				"index \"%s\": pages: %u in total, %u newly deleted, %u currently deleted, %u reusable\n",
				RelationGetRelationName(vacuum->indexes[i]), result->num_pages,
				result->pages_newly_deleted, result->pages_deleted, result->pages_free);
	}
}

static double
megabytes_a_second(int64 blocks, double seconds)
{
	return seconds > 0 ? (double) blocks * BLCKSZ / (1024 * 1024) / seconds : 0;
}

static void
append_usage(StringInfo text, const Vacuum *vacuum, const Usage *usage)
{
	const BufferUsage *buffers = &usage->buffers;

	if (compat_cost_delay_time() >= 0)
		line(text, "delay time: %.3f ms\n", compat_cost_delay_time());
	if (track_io_timing)
		line(text, "I/O timings: read: %.3f ms, write: %.3f ms\n",
			 INSTR_TIME_GET_MILLISEC(buffers->shared_blk_read_time),
			 INSTR_TIME_GET_MILLISEC(buffers->shared_blk_write_time));

	line(text, "avg read rate: %.3f MB/s, avg write rate: %.3f MB/s\n",
		 megabytes_a_second(buffers->shared_blks_read, usage->seconds),
		 megabytes_a_second(buffers->shared_blks_dirtied, usage->seconds));
	line(text, "buffer usage: %lld hits, %lld %s, %lld dirtied\n", BIG(buffers->shared_blks_hit),
		 BIG(buffers->shared_blks_read), COMPAT_HAS_LONGER_REPORT ? "reads" : "misses",
		 BIG(buffers->shared_blks_dirtied));

	line(text, "WAL usage: %lld records, %lld full page images, %lld bytes",
		 BIG(usage->wal.wal_records), BIG(usage->wal.wal_fpi), BIG(usage->wal.wal_bytes));
	if (COMPAT_HAS_LONGER_REPORT)
		line(text, ", %lld buffers full", BIG(compat_wal_buffers_full(&usage->wal)));
	line(text, "\nsystem usage: %s", pg_rusage_show(&vacuum->leader->usage_at_start));
}

static void
append_own_lines(StringInfo text, const Vacuum *vacuum, const Tally *total)
{
	const Leader *leader = vacuum->leader;
	const Tally *own = vacuum->tally;
	const instr_time *times = leader->phase_time;

	line(text, "pg_upkeep: workers: %d planned, %d launched", leader->workers_planned,
		 leader->workers_launched);
	if (leader->workers_launched > 0)
		line(text, "; they scanned %lld pages, processed %lld indexes and finished %lld pages",
			 BIG(total->scanned_pages - own->scanned_pages),
			 BIG(total->processed_indexes - own->processed_indexes),
			 BIG(total->revisited_pages - own->revisited_pages));

	line(
		text,
		"\npg_upkeep: time: scan %.3f s, indexes %.3f s, finish %.3f s, cleanup %.3f s, truncate %.3f s",
		INSTR_TIME_GET_DOUBLE(times[PHASE_SCAN]), INSTR_TIME_GET_DOUBLE(times[PHASE_INDEXES]),
		INSTR_TIME_GET_DOUBLE(times[PHASE_FINISH]), INSTR_TIME_GET_DOUBLE(times[PHASE_CLEANUP]),
		INSTR_TIME_GET_DOUBLE(times[PHASE_TRUNCATE]));
	line(text, "\npg_upkeep: pages: %lld skipped, %lld sampled, %lld bridged, %lld deferred",
		 BIG(total->skipped_pages), BIG(leader->clean.gaps.pages + leader->clean.others.pages),
		 BIG(total->bridged_pages), BIG(total->deferred_pages));
	if (total->assisted_pages > 0)
		line(text, "\npg_upkeep: index pages read ahead by idle processes: %lld",
			 BIG(total->assisted_pages));

	if (leader->failsafe_announced)
		line(text, "\npg_upkeep: ring: dropped by failsafe");
	else if (vacuum->shared->ring_kilobytes == 0)
		line(text, "\npg_upkeep: ring: none");
	else
		line(text, "\npg_upkeep: ring: %d kB for each process", vacuum->shared->ring_kilobytes);

	if (total->braked_microseconds > 0)
		line(text, "\npg_upkeep: WAL brake: %.3f s, summed over all processes",
			 (double) total->braked_microseconds / USECS_PER_SEC);
}

static void
add_to_totals(EngineTotals *totals, const Leader *leader, const Tally *total, const Usage *usage)
{
	totals->pages_scanned += total->scanned_pages;
	totals->pages_dirtied += usage->buffers.shared_blks_dirtied;
	totals->tuples_removed += total->removed_tuples;
	totals->tuples_not_removable += total->recently_dead_tuples;
	totals->wal_bytes += (int64) usage->wal.wal_bytes;
	totals->workers_launched = Max(totals->workers_launched, leader->workers_launched);
}

/* The workers' usage has been added to the leader's by now.  totals may be NULL. */
void
report_end(const Vacuum *vacuum, const Tally *total, EngineTotals *totals)
{
	const Leader *leader = vacuum->leader;
	int log_after = leader->options->params.log_min_duration;
	int level = is_verbose(leader) ? INFO : LOG;
	Usage usage = {0};
	StringInfoData text;

	usage.seconds = (double) (GetCurrentTimestamp() - leader->started) / USECS_PER_SEC;
	BufferUsageAccumDiff(&usage.buffers, &pgBufferUsage, &leader->buffers_at_start);
	WalUsageAccumDiff(&usage.wal, &pgWalUsage, &leader->wal_at_start);
	if (totals != NULL)
		add_to_totals(totals, leader, total, &usage);

	elog(DEBUG1, "pg_upkeep: vacuumed \"%s\" with %d workers", vacuum->table_name,
		 leader->workers_launched);

	if (!is_verbose(leader) && (log_after < 0 || usage.seconds * 1000 < log_after))
		return;

	initStringInfo(&text);
	append_heading(&text, vacuum);
	append_rows(&text, vacuum, total);
	append_freezing(&text, vacuum, total);
	append_indexes(&text, vacuum, total);
	append_usage(&text, vacuum, &usage);
	ereport(level, errmsg_internal("%s", text.data));

	resetStringInfo(&text);
	append_own_lines(&text, vacuum, total);
	ereport(level, errmsg_internal("%s", text.data));
}
