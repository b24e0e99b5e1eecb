/*
 * partitions.c
 *	  How much a partitioned table has changed since it was last analyzed.
 *
 * The server counts no changes for a partitioned table, and a partition's count
 * starts again at its own analysis.  So the changes are estimated from two things
 * that last: the difference between the parent's number of rows and the sum of its
 * partitions', and which partitions have been analyzed since the parent was.
 * No partition is locked, so any of them may vanish.
 *
 * A parent by inheritance, such as a hypertable of TimescaleDB, has the same trouble.
 * Its number of rows leaves out its children's, so only the second sign is of use.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat/scheduler.h"
#include "scheduler/partitions.h"

/* A partition that has been analyzed again counts as if this share of its rows had changed. */
#define CHANGED_SHARE 0.5

typedef struct Sums
{
	double pages;
	double rows;
	double rows_analyzed_later;
	bool can_be_analyzed;
} Sums;

static TimestampTz
analyzed_at(const PgStat_StatTabEntry *counters)
{
	return counters != NULL ? Max(counters->last_analyze_time, counters->last_autoanalyze_time) : 0;
}

static void
add_partition(Sums *sums, Form_pg_class class, TimestampTz parent_analyzed_at)
{
	PgStat_StatTabEntry *counters = compat_table_counters(MyDatabaseId, class->oid);
	double rows = Max(class->reltuples, 0);

	/* After a crash, the count of live rows is right again only once the table has been read. */
	if (counters != NULL && (analyzed_at(counters) != 0 || class->reltuples <= 0))
		rows = (double) counters->live_tuples;

	sums->pages += Max(class->relpages, 0);
	sums->rows += rows;
	if (analyzed_at(counters) > parent_analyzed_at)
		sums->rows_analyzed_later += rows;
}

/* Adds up the tables below a parent, at any depth. */
static Sums
sum_descendants(Relation parent)
{
	TimestampTz parent_analyzed_at =
		analyzed_at(compat_table_counters(MyDatabaseId, RelationGetRelid(parent)));
	List *family = list_delete_first(find_all_inheritors(RelationGetRelid(parent), NoLock, NULL));
	Sums sums = {0};
	bool has_foreign = false;

	foreach_oid(member, family)
	{
		HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(member));
		Form_pg_class class;

		CHECK_FOR_INTERRUPTS();
		if (row == NULL)
			continue;
		class = (Form_pg_class) GETSTRUCT(row);
		if (RELKIND_HAS_TABLE_AM(class->relkind))
			add_partition(&sums, class, parent_analyzed_at);
		has_foreign |= class->relkind == RELKIND_FOREIGN_TABLE;
		ReleaseSysCache(row);
	}

	/* ANALYZE does nothing without partitions, and for foreign ones it queries other servers. */
	sums.can_be_analyzed = family != NIL && !has_foreign;
	return sums;
}

void
partitions_measure(Relation parent, SchedulingFacts *facts)
{
	Sums sums = sum_descendants(parent);

	Assert(parent->rd_rel->relkind == RELKIND_PARTITIONED_TABLE);
	facts->pages = (BlockNumber) Min(sums.pages, MaxBlockNumber);
	if (sums.can_be_analyzed)
		facts->gauges[REASON_PARTITIONS] =
			(Gauge){fabs(sums.rows - Max(parent->rd_rel->reltuples, 0)) +
						CHANGED_SHARE * sums.rows_analyzed_later,
					facts->gauges[REASON_CHANGES].threshold};
}

void
partitions_measure_children(Relation parent, double scale_factor, SchedulingFacts *facts)
{
	Sums sums = sum_descendants(parent);
	Gauge gauge = {CHANGED_SHARE * sums.rows_analyzed_later,
				   facts->gauges[REASON_CHANGES].threshold + scale_factor * sums.rows};

	Assert(parent->rd_rel->relkind == RELKIND_RELATION);
	if (!sums.can_be_analyzed)
		return;
	facts->gauges[REASON_PARTITIONS] = gauge;

	/* The analysis samples the whole family, so it must not pass for a small job. */
	if (gauge.amount > gauge.threshold)
		facts->pages = (BlockNumber) Min(facts->pages + sums.pages, MaxBlockNumber);
}
