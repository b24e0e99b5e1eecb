/*
 * worker.c
 *	  One early pass: a process that works through one batch in one database, and exits.
 *
 * It works in slices.  Between two it holds no lock, pin or snapshot, pays its
 * cost delay, and looks whether it should leave.  An error ends the pass.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "common/int.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/autovacuum.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "early/admission.h"
#include "early/database.h"
#include "early/visit.h"
#include "early/worker.h"
#include "evidence/work.h"
#include "observer.h"

#define SLICE_PAGES 64

/* The settings of a database or of its owner must not subvert, slow down or end a pass. */
static const struct
{
	const char *name;
	const char *value;
} forced_settings[] = {
	{"search_path", ""},
	{"role", "none"},
	{"zero_damaged_pages", "off"},
	{"exit_on_error", "off"},
	{"transaction_timeout", "0"},
	{"default_transaction_isolation", "read committed"},
	{"vacuum_buffer_usage_limit", "2MB"},

	/*
	 * A table's lock is only tried.  The server's own routines lock catalogs and extend the
	 * maps, and the least timeout is the nearest that they come to a try.
	 */
	{"lock_timeout", "1ms"},
	{"deadlock_timeout", "1h"},
};

static struct
{
	uint64 ticket;
	BufferAccessStrategy ring;
	double cost_delay;
	int cost_limit;
	Oid last_table;

	/* What the shared totals lack, and the process's own counters as of the last addition. */
	EarlyCounts counts;
	int tables;
	int scanned_pages;
	BufferUsage buffers;
	uint64 wal_bytes;
	TimestampTz counted_at;

	/* For error messages. */
	char table_name[2 * NAMEDATALEN];
	BlockNumber block;
	OffsetNumber offset;
} pass;

static void
publish_counts(void)
{
	TimestampTz now = GetCurrentTimestamp();
	int64 *count = pass.counts.of;

	count[EARLY_PAGES_READ] = pgBufferUsage.shared_blks_read - pass.buffers.shared_blks_read;
	count[EARLY_PAGES_DIRTIED] =
		pgBufferUsage.shared_blks_dirtied - pass.buffers.shared_blks_dirtied;
	count[EARLY_WAL_BYTES] = (int64) (pgWalUsage.wal_bytes - pass.wal_bytes);
	count[EARLY_MICROSECONDS] = Max(now - pass.counted_at, 0);
	work_add(&(Work){{
		[WORK_TABLES] = pass.tables,
		[WORK_PAGES_SCANNED] = pass.scanned_pages,
		[WORK_PAGES_DIRTIED] = count[EARLY_PAGES_DIRTIED],
		[WORK_ROWS_REMOVED] = count[EARLY_ROWS_REMOVED],
		[WORK_ROWS_FROZEN] = count[EARLY_ROWS_FROZEN],
		[WORK_WAL_BYTES] = count[EARLY_WAL_BYTES],
		[WORK_MICROSECONDS] = count[EARLY_MICROSECONDS],
	}});
	shared_add_counts(&pass.counts);

	pass.tables = pass.scanned_pages = 0;
	pass.buffers = pgBufferUsage;
	pass.wal_bytes = pgWalUsage.wal_bytes;
	pass.counted_at = now;
}

static void
leave(int code, Datum unused)
{
	pass.counts.of[EARLY_PASSES] = 1;
	pass.counts.of[EARLY_FAILURES] = code != 0;
	publish_counts();
	shared_leave();
}

static void
describe_position(void *unused)
{
	if (pass.table_name[0] != '\0')
		errcontext("pg_upkeep: early pass at block %u of table \"%s\"", pass.block,
				   pass.table_name);
}

/* Returns how many of the pages it has dealt with. */
static int
visit_slice(Relation table, BatchPage *pages, int count)
{
	Slice slice;
	int done = 0;

	snprintf(pass.table_name, sizeof(pass.table_name), "%s.%s",
			 get_namespace_name(RelationGetNamespace(table)), RelationGetRelationName(table));
	visit_begin(&slice, table, pass.ring, &pass.counts, &pass.offset);
	do
	{
		CHECK_FOR_INTERRUPTS();
		pass.block = pages[done].block;
		observe("early page", pass.block);
		visit_page(&slice, &pages[done++]);
	} while (done < Min(count, SLICE_PAGES) && VacuumCostBalance < pass.cost_limit);
	visit_end(&slice);
	pass.scanned_pages += slice.scanned_pages;
	pass.tables += RelationGetRelid(table) != pass.last_table;
	pass.last_table = RelationGetRelid(table);
	pass.table_name[0] = '\0';
	return done;
}

/*
 * Returns how many pages it has dealt with, or passed over.  The snapshot keeps the cutoffs
 * from wrapping around, and the server from truncating what it knows of subtransactions.
 */
static int
run_slice(BatchRegion *region, BatchPage *pages, int count)
{
	Relation table;
	int done = count;

	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	table = admission_open(region->file, &region->is_refused);
	if (table != NULL)
	{
		done = visit_slice(table, pages, count);
		relation_close(table, NoLock);
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
	publish_counts();
	return done;
}

/* Returns false if the pass is to end. */
static bool
pause_between_slices(void)
{
	double delay = pass.cost_delay * VacuumCostBalance / pass.cost_limit;

	if (VacuumCostBalance >= pass.cost_limit)
	{
		pgstat_report_wait_start(WAIT_EVENT_VACUUM_DELAY);
		pg_usleep((long) (1000 * Min(delay, 4 * pass.cost_delay)));
		pgstat_report_wait_end();
		VacuumCostBalance = 0;
	}
	observe("early slice", InvalidBlockNumber);
	CHECK_FOR_INTERRUPTS();
	return shared_ticket_holds(pass.ticket) && !database_is_wanted(MyDatabaseId);
}

static int
compare_pages(const void *a, const void *b)
{
	return pg_cmp_u32(((const BatchPage *) a)->block, ((const BatchPage *) b)->block);
}

static bool
run_slices(BatchRegion *region, BatchPage *pages)
{
	qsort(pages, region->page_count, sizeof(BatchPage), compare_pages);
	for (int next = 0; next < region->page_count;)
	{
		if (!pause_between_slices())
			return false;
		next += run_slice(region, &pages[next], region->page_count - next);
	}
	return true;
}

/*
 * After an error the region is left alone for this cycle, so that the others get their turn.
 * A lock that was not granted in time only ends the pass.
 */
static bool
run_region(BatchRegion *region, BatchPage *pages)
{
	volatile bool goes_on = true;

	PG_TRY();
	{
		goes_on = run_slices(region, pages);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_LOCK_NOT_AVAILABLE)
		{
			region->is_refused = true;
			PG_RE_THROW();
		}
		MemoryContextSwitchTo(TopMemoryContext);
		FlushErrorState();
		AbortOutOfAnyTransaction();
		goes_on = false;
	}
	PG_END_TRY();
	return goes_on;
}

/*
 * The process belongs to the database's owner, so that the owner's DROP DATABASE with FORCE
 * may end it.  It runs no code of any user's, and needs no privilege.
 */
static void
enter_database(const Batch *batch)
{
	/* These are read before the owner's settings can change them. */
	pass.cost_delay = autovacuum_vac_cost_delay >= 0 ? autovacuum_vac_cost_delay : VacuumCostDelay;
	pass.cost_limit = autovacuum_vac_cost_limit > 0 ? autovacuum_vac_cost_limit : VacuumCostLimit;

	for (size_t i = 0; i < lengthof(forced_settings); i++)
		SetConfigOption(forced_settings[i].name, forced_settings[i].value, PGC_SUSET,
						PGC_S_OVERRIDE);
	BackgroundWorkerInitializeConnectionByOid(batch->database, batch->database_owner,
											  BGWORKER_BYPASS_ALLOWCONN |
												  BGWORKER_BYPASS_ROLELOGINCHECK);

	MemoryContextSwitchTo(TopMemoryContext);
	pass.ring = GetAccessStrategyWithSize(BAS_VACUUM, VacuumBufferUsageLimit);
	pass.buffers = pgBufferUsage;
	VacuumCostActive = pass.cost_delay > 0;
}

void
upkeep_early_worker_main(Datum unused)
{
	static ErrorContextCallback position = {.callback = describe_position};
	Batch *batch;

	memcpy(&pass.ticket, MyBgworkerEntry->bgw_extra, sizeof(pass.ticket));
	batch = shared_enter(pass.ticket);
	if (batch == NULL)
		return;
	work_set_source(WORK_OF_EARLY_PASS);
	pass.counted_at = GetCurrentTimestamp();
	before_shmem_exit(leave, 0);

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	enter_database(batch);

	error_context_stack = &position;
	for (int i = 0; i < batch->region_count; i++)
		if (!run_region(&batch->regions[i], &batch->pages[batch->regions[i].first_page]))
			break;
}
