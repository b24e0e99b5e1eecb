/*
 * facts.c
 *	  What the scheduler needs to know about one table of the current database.
 *
 * As in autovacuum, a TOAST table is judged by itself, with its owner's parameters
 * if it has none.
 *
 * Any role can keep a lock request queued on any table, because many commands
 * lock before they check privileges.  So whatever shows that a table needs
 * freezing comes from the catalog, without a lock.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "command/eligibility.h"
#include "scheduler/chores.h"
#include "scheduler/facts.h"
#include "scheduler/orphans.h"
#include "scheduler/partitions.h"
#include "scheduler/selection.h"
#include "scheduler/settings.h"

bool
facts_concern(Form_pg_class class)
{
	if (!scheduler_takes_all())
		return eligibility_admits(class);
	return RELKIND_HAS_TABLE_AM(class->relkind) || class->relkind == RELKIND_PARTITIONED_TABLE;
}

bool
facts_need_map(Form_pg_class class, Scope scope)
{
	return scope.consults_maps && (!TransactionIdIsValid(scope.counted_since) ||
								   TransactionIdPrecedes(class->relfrozenxid, scope.counted_since));
}

/* Returns NULL if the table is gone, or not for us. */
static HeapTuple
fetch_row(Oid table)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table));

	return row != NULL && facts_concern((Form_pg_class) GETSTRUCT(row)) ? row : NULL;
}

/* Returns false if the schema is gone. */
static bool
name_target(Target *target, Form_pg_class owner)
{
	const char *schema = get_namespace_name(owner->relnamespace);

	if (schema == NULL)
		return false;
	namestrcpy(&target->database_name, get_database_name(MyDatabaseId));
	namestrcpy(&target->schema_name, schema);
	target->table_name = owner->relname;
	target->owning_role = owner->relowner;
	return true;
}

/*
 * A crash resets the server's dead-row counters, so a bloated table can look clean.
 * If the counters know of no vacuum or analysis, we therefore count the changed pages
 * in the visibility map.  A vacuum is due if their share of the table reaches the
 * share of dead rows that autovacuum tolerates.  Otherwise an ANALYZE is enough to
 * restore the counters.
 */
static void
consult_visibility_map(Relation table, SchedulingFacts *facts)
{
	double rows = table->rd_rel->reltuples;
	double tolerated = rows > 0 ? facts->gauges[REASON_DEAD_ROWS].threshold / rows : 1;
	BlockNumber visible;
	double changed;

	visibilitymap_count(table, &visible, NULL);
	changed = facts->pages - Min(visible, facts->pages);
	facts->gauges[REASON_VISIBILITY_MAP] = (Gauge){changed, tolerated * facts->pages};
	if (pgstat_track_counts)
		facts->gauges[REASON_NO_STATISTICS] = (Gauge){changed, 0};
}

/* Adds the facts that need the open table. */
static Finding
measure(Relation table, Scope scope, const AutoVacOpts *options, const Moment *moment,
		SchedulingFacts *facts)
{
	bool is_partitioned = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;

	Assert(CheckRelationLockedByMe(table, AccessShareLock, true));
	facts->cutoffs.xid = GetOldestNonRemovableTransactionId(is_partitioned ? NULL : table);
	if (is_partitioned)
	{
		(void) gauges_add_rows(table->rd_rel, options, moment, facts);
		partitions_measure(table, facts);
	}
	else
		facts->pages = RelationGetNumberOfBlocks(table);
	if (facts->pages < scheduler_min_table_pages())
		return FINDING_NOT_OURS;
	if (is_partitioned || (table->rd_rel->relisshared && !scope.counts_shared))
		return FINDING_FACTS;

	if (!gauges_add_rows(table->rd_rel, options, moment, facts) &&
		facts_need_map(table->rd_rel, scope) && table->rd_tableam == GetHeapamTableAmRoutine())
		consult_visibility_map(table, facts);
	if (scheduler_takes_all() && table->rd_rel->relhassubclass)
		partitions_measure_children(table, gauges_analyze_scale_factor(options), facts);

	/* A vacuum summarizes too, and a damaged index must not keep one from being tried. */
	if (scheduler_takes_all() && !policy_is_old(facts))
		facts->gauges[REASON_BRIN_RANGES] = (Gauge){(double) chores_count_ranges(table), 0};
	return FINDING_FACTS;
}

/* A temporary table cannot be opened, nor helped in any way but by dropping it. */
static Finding
judge_temporary(Form_pg_class class, const Moment *moment, SchedulingFacts *facts)
{
	if (!orphans_include(class) || !moment->has_xids)
		return FINDING_NOT_OURS;
	facts->gauges[REASON_XID_AGE].threshold = -1;
	facts->gauges[REASON_MULTIXACT_AGE].threshold = -1;
	facts->gauges[REASON_ORPHANED] = (Gauge){1, 0};
	return FINDING_FACTS;
}

static Finding
gather(Target *target, Scope scope, bool has_lock, SchedulingFacts *facts, TableSettings *settings)
{
	HeapTuple row = fetch_row(target->table);
	HeapTuple owner = fetch_row(target->owner);
	Moment moment = gauges_moment(scope.closing_cycle);
	const AutoVacOpts *options;
	Relation table;
	Finding finding;

	Assert(IsTransactionState() && target->database == MyDatabaseId);
	if (row == NULL || owner == NULL || !name_target(target, (Form_pg_class) GETSTRUCT(owner)))
		return FINDING_NOT_OURS;
	if (!selection_takes(target))
		return FINDING_EXCLUDED;

	options = gauges_options(row);
	if (options == NULL)
		options = gauges_options(owner);
	*settings = gauges_settings(options, &moment);
	*facts = gauges_read_ages((Form_pg_class) GETSTRUCT(row), options, &moment);
	facts->pages = Max(facts->pages, scheduler_min_table_pages());
	if (((Form_pg_class) GETSTRUCT(row))->relpersistence == RELPERSISTENCE_TEMP)
		return judge_temporary((Form_pg_class) GETSTRUCT(row), &moment, facts);

	/* The removal cutoff can be had only for an open table, so the job will find it out. */
	if (!has_lock)
		return policy_is_old(facts) ? FINDING_LOCKED_AND_OLD : FINDING_LOCKED;

	table = relation_open(target->table, NoLock);
	finding = measure(table, scope, options, &moment, facts);
	relation_close(table, NoLock);
	return finding;
}

/* Takes the target's OIDs, and fills in the rest.  Never waits for the table, and keeps no lock. */
Finding
facts_gather(Target *target, Scope scope, SchedulingFacts *facts, TableSettings *settings)
{
	bool has_lock = ConditionalLockRelationOid(target->table, AccessShareLock);
	Finding finding = gather(target, scope, has_lock, facts, settings);

	if (has_lock)
		UnlockRelationOid(target->table, AccessShareLock);
	return finding;
}
