/*
 * horizon.c
 *	  Keeps datfrozenxid and datminmxid up to date at constant cost.
 *
 * The files of this directory:
 *
 *	horizon.c	whether the horizon can move, and who moves it
 *	census.c	reading the catalogs; the list of the oldest tables
 *	cache.c		those lists between statements, and the counts
 *
 * The horizon is the pair of those two values, and it cannot pass the oldest
 * table.  We remember the oldest tables as witnesses, and read the first one's
 * row again.  If that table is still at the horizon, the server's scan of pg_class
 * would change nothing.  This conclusion rests on the catalog alone, so a wrong or
 * stale witness costs a scan and nothing else.
 *
 * No advance is lost when several sessions finish at once.  Each has updated its
 * own table before it reads a witness, so the last of them sees all the updates.
 *
 * Where tables are vacuumed oldest first, every statement moves the horizon, and
 * calling the server each time would be quadratic.  In such a run we write
 * datfrozenxid ourselves, in steps that cannot lead to the removal of any file
 * of pg_xact, and leave datminmxid to the next scan.  README.md explains why.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/multixact.h"
#include "access/slru.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "horizon/cache.h"
#include "horizon/horizon.h"
#include "observer.h"
#include "xid_limits.h"

/* pg_xact has two bits for each transaction. */
#define XIDS_PER_SEGMENT ((uint32) SLRU_PAGES_PER_SEGMENT * BLCKSZ * 4)

/* With fewer rows in pg_class, the server's scan is too cheap to be worth a step. */
#define MIN_ROWS_FOR_STEPS 1000

/* After this many scans in a run, an advance of datminmxid by a small part of its age can wait. */
#define MIN_SCANS_FOR_POSTPONING 8
#define SMALL_PART_DIVISOR 4

/* This age comes somewhat before the server's first warning of multixact wraparound. */
#define SCARCE_MULTIXACT_AGE 2000000000

/*
 * In a run of statements, we call the server again once the census is this old.  The
 * time grows with the size of pg_class, as does the cost of the server's scan.
 */
#define SERVER_INTERVAL_MILLISECONDS 1000
#define ROWS_PER_INTERVAL_MILLISECOND 100

/* A later verdict calls for more work, and so overrules an earlier one. */
typedef enum Verdict
{
	VERDICT_HELD,	/* the horizon cannot move */
	VERDICT_STEP,	/* we may move it ourselves */
	VERDICT_SERVER, /* the server must move it */
	VERDICT_CENSUS	/* our witnesses are used up, or too old to tell */
} Verdict;

typedef struct Inquiry
{
	uint32 oldest_running[COUNTERS];
	uint32 next[COUNTERS];
	DatabaseRow database;
	TransactionId step_to;
	bool postponed; /* datminmxid could move, but counts as held */
} Inquiry;

/* Returns false if no witness is left, or if one has turned out to be corrupt. */
static bool
find_oldest_table(const Inquiry *inquiry, Counter counter, Testimony *oldest)
{
	while (cache_oldest(&inquiry->database, counter, oldest))
	{
		Witness current = census_read_table(oldest->witness.table, counter);

		if (current.position == oldest->witness.position)
			return true;
		if (current.position != 0 && is_before(inquiry->next[counter], current.position))
			return false;
		cache_correct(counter, oldest, current);
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}

static bool
census_is_recent(const Testimony *testimony)
{
	int64 allowed =
		Max(SERVER_INTERVAL_MILLISECONDS, testimony->census_rows / ROWS_PER_INTERVAL_MILLISECOND);
	int64 elapsed = (GetCurrentTimestamp() - testimony->census_taken_at) / 1000;

	return elapsed >= 0 && elapsed < allowed;
}

/* Might the server be refusing multixacts, for want of IDs or of member space, or soon be? */
static bool
multixacts_are_scarce(const Inquiry *inquiry)
{
	uint32 age = inquiry->next[COUNTER_MULTIXACT] - inquiry->database.horizon[COUNTER_MULTIXACT];

	return age >= SCARCE_MULTIXACT_AGE || MultiXactMemberFreezeThreshold() == 0;
}

/* Is the advance so small that, after a recent census, the server need not be called for it? */
static bool
is_minor_advance(const Inquiry *inquiry, Counter counter, const Testimony *oldest, uint32 target)
{
	uint32 horizon = inquiry->database.horizon[counter];

	if (oldest->census_rows < MIN_ROWS_FOR_STEPS)
		return false;
	if (counter == COUNTER_XID)
		return target / XIDS_PER_SEGMENT == horizon / XIDS_PER_SEGMENT;
	return oldest->scans_in_run >= MIN_SCANS_FOR_POSTPONING && !multixacts_are_scarce(inquiry) &&
		   target - horizon < (inquiry->oldest_running[counter] - horizon) / SMALL_PART_DIVISOR;
}

static Verdict
judge_counter(Inquiry *inquiry, Counter counter)
{
	uint32 horizon = inquiry->database.horizon[counter];
	uint32 target = inquiry->oldest_running[counter];
	Testimony oldest;

	/* The server repairs a horizon that is in the future. */
	if (is_before(inquiry->next[counter], horizon))
		return VERDICT_SERVER;
	if (!is_before(horizon, target))
		return VERDICT_HELD;

	if (!find_oldest_table(inquiry, counter, &oldest))
		return VERDICT_CENSUS;
	if (!is_before(horizon, oldest.witness.position))
		return VERDICT_HELD;
	if (is_before(oldest.floor, oldest.witness.position))
		return VERDICT_CENSUS;

	if (is_before(oldest.witness.position, target))
		target = oldest.witness.position;
	if (!is_minor_advance(inquiry, counter, &oldest, target))
		return VERDICT_SERVER;
	if (!census_is_recent(&oldest))
		return VERDICT_CENSUS;
	if (!oldest.trusted)
		return VERDICT_SERVER;

	if (counter == COUNTER_MULTIXACT)
	{
		inquiry->postponed = true;
		return VERDICT_HELD;
	}
	inquiry->step_to = target;
	return VERDICT_STEP;
}

static Verdict
judge(Inquiry *inquiry)
{
	Verdict for_xids;
	Verdict for_multixacts;

	inquiry->postponed = false;
	census_read_bounds(inquiry->oldest_running, inquiry->next);
	if (!census_read_database(MyDatabaseId, &inquiry->database))
		return VERDICT_SERVER;

	for_xids = judge_counter(inquiry, COUNTER_XID);
	for_multixacts = judge_counter(inquiry, COUNTER_MULTIXACT);
	return Max(for_xids, for_multixacts);
}

/* The lock that vac_update_datfrozenxid() takes. */
static const LOCKTAG *
horizon_lock(void)
{
	static LOCKTAG tag;

	SET_LOCKTAG_DATABASE_FROZEN_IDS(tag, MyDatabaseId);
	return &tag;
}

static void
lock_horizon(void)
{
	if (LockAcquire(horizon_lock(), ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL)
		return;

	cache_count(HORIZON_LOCK_WAIT);

	/* While we wait, our snapshot must not hold back the session that has the lock. */
	InvalidateCatalogSnapshot();
	(void) LockAcquire(horizon_lock(), ExclusiveLock, false, false);
}

static void
take_census(const Inquiry *inquiry)
{
	Census *census = palloc(sizeof(Census));

	Assert(LockHeldByMe(horizon_lock(), ExclusiveLock, false));
	cache_count(HORIZON_SCAN);
	census_take(census);
	cache_store(&inquiry->database, census);
	pfree(census);
}

static void
call_server(void)
{
	cache_count(HORIZON_SCAN);
	InvalidateCatalogSnapshot();
	vac_update_datfrozenxid();
}

/* Returns false if datfrozenxid has changed, which under our lock only an UPDATE can do. */
static bool
take_step(const Inquiry *inquiry)
{
	Relation databases = table_open(DatabaseRelationId, RowExclusiveLock);
	ScanKeyData key;
	HeapTuple row;
	void *update;
	bool unchanged;

	Assert(LockHeldByMe(horizon_lock(), ExclusiveLock, false));
	ScanKeyInit(&key, Anum_pg_database_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(MyDatabaseId));
	systable_inplace_update_begin(databases, DatabaseOidIndexId, true, NULL, 1, &key, &row,
								  &update);
	if (row == NULL)
		elog(ERROR, "could not find tuple for database %u", MyDatabaseId);

	unchanged =
		((Form_pg_database) GETSTRUCT(row))->datfrozenxid == inquiry->database.horizon[COUNTER_XID];
	if (unchanged)
	{
		((Form_pg_database) GETSTRUCT(row))->datfrozenxid = inquiry->step_to;
		systable_inplace_update_finish(update, row);
		cache_count(HORIZON_STEP);
	}
	else
		systable_inplace_update_cancel(update);

	heap_freetuple(row);
	table_close(databases, RowExclusiveLock);
	return unchanged;
}

/*
 * Must the wrap limits be renewed at once?  They must if the oldest database is gone,
 * or if that would let the server assign XIDs again.
 */
static bool
limits_are_urgent(void)
{
	XidLimits limits = xid_limits_read();
	DatabaseRow row;

	if (!census_read_database(limits.oldest_database, &row))
		return true;
	if (xid_limits_remaining(limits) > 0)
		return false;

	/* XIDs are refused.  Are the steps since the limits were set enough to end that? */
	limits.stop += row.horizon[COUNTER_XID] - limits.oldest;
	return xid_limits_remaining(limits) > 0;
}

/*
 * Should the server be called to renew the wrap limits?  Its own test says yes for as
 * long as any database is past autovacuum_freeze_max_age, which is just when many
 * tables get vacuumed.  So we heed that test only once in each interval.
 */
static bool
limits_are_due(void)
{
	return ForceTransactionIdLimitUpdate() &&
		   (cache_claim_limits_refresh(SERVER_INTERVAL_MILLISECONDS) || limits_are_urgent());
}

/* Returns whether pg_class was scanned. */
static bool
update_under_lock(Inquiry *inquiry, bool limits_due)
{
	bool scanned = false;

	/* Whoever had the lock may have done our work. */
	Verdict verdict = judge(inquiry);

	/* After a census, any advance goes to the server, which then also makes the postponed ones. */
	if (verdict == VERDICT_CENSUS)
	{
		take_census(inquiry);
		scanned = true;
		verdict = judge(inquiry);
		if (verdict != VERDICT_HELD || inquiry->postponed)
			verdict = VERDICT_SERVER;
	}
	if (verdict == VERDICT_STEP && !take_step(inquiry))
		verdict = VERDICT_SERVER;

	if (verdict == VERDICT_SERVER)
		cache_extend_run(2 * SERVER_INTERVAL_MILLISECONDS);
	else if (!limits_due && !limits_are_due())
		return scanned;
	call_server();
	return true;
}

void
horizon_update(void)
{
	Inquiry inquiry;
	bool held;
	bool limits_due;
	bool scanned = false;

	Assert(IsTransactionState() && !ActiveSnapshotSet() && !IsInParallelMode());
	observe("horizon", InvalidBlockNumber);
	held = judge(&inquiry) == VERDICT_HELD;
	limits_due = held && limits_are_due();

	if (!held || limits_due)
	{
		lock_horizon();
		scanned = update_under_lock(&inquiry, limits_due);
		LockRelease(horizon_lock(), ExclusiveLock, false);
	}
	if (!scanned)
		cache_count(HORIZON_SCAN_AVOIDED);
	if (!scanned && inquiry.postponed)
		cache_count(HORIZON_POSTPONEMENT);
}
