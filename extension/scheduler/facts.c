/*
 * facts.c
 *	  What the scheduler needs to know about one table of the current database.
 *
 * The thresholds are those that the server documents for autovacuum.  As there,
 * a TOAST table is judged by itself, with its owner's parameters if it has none.
 *
 * Any role can keep a lock request queued on any table, because many commands
 * lock before they check privileges.  So whatever shows that a table needs
 * freezing comes from the catalog, without a lock.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/multixact.h"
#include "access/relation.h"
#include "access/reloptions.h"
#include "access/transam.h"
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
#include "utils/timestamp.h"

#include "command/eligibility.h"
#include "compat/scheduler.h"
#include "scheduler/facts.h"
#include "scheduler/selection.h"
#include "scheduler/settings.h"
#include "xid_limits.h"

#define PARAMETER(options, field, fallback)                                                        \
	((options) != NULL && (options)->field >= 0 ? (options)->field : (fallback))

/* Returns NULL if the table is gone, or not for the engine. */
static HeapTuple
fetch_row(Oid table)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table));

	return row != NULL && eligibility_admits((Form_pg_class) GETSTRUCT(row)) ? row : NULL;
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

static const AutoVacOpts *
stored_options(HeapTuple row)
{
	bool is_null;
	Datum text = SysCacheGetAttr(RELOID, row, Anum_pg_class_reloptions, &is_null);
	const StdRdOptions *options;

	if (is_null)
		return NULL;
	options =
		(StdRdOptions *) heap_reloptions(((Form_pg_class) GETSTRUCT(row))->relkind, text, false);
	return options != NULL ? &options->autovacuum : NULL;
}

static TableSettings
resolve_settings(const AutoVacOpts *options)
{
	int multixact_max_age = MultiXactMemberFreezeThreshold();

	return (TableSettings){
		.freeze_min_age = PARAMETER(options, freeze_min_age, vacuum_freeze_min_age),
		.freeze_table_age = PARAMETER(options, freeze_table_age, vacuum_freeze_table_age),
		.freeze_max_age =
			Min(PARAMETER(options, freeze_max_age, PG_INT32_MAX), autovacuum_freeze_max_age),
		.multixact_freeze_min_age =
			PARAMETER(options, multixact_freeze_min_age, vacuum_multixact_freeze_min_age),
		.multixact_freeze_table_age =
			PARAMETER(options, multixact_freeze_table_age, vacuum_multixact_freeze_table_age),
		.multixact_freeze_max_age =
			Min(PARAMETER(options, multixact_freeze_max_age, PG_INT32_MAX), multixact_max_age),
		.log_min_duration = compat_autovacuum_log_duration(options),
	};
}

static void
set_row_thresholds(Form_pg_class class, const AutoVacOpts *options, Gauge *gauges)
{
	double rows = Max(class->reltuples, 0);
	int most_dead = compat_max_dead_rows(options);
	double dead = PARAMETER(options, vacuum_threshold, autovacuum_vac_thresh) +
				  PARAMETER(options, vacuum_scale_factor, autovacuum_vac_scale) * rows;

	/* For this parameter, -1 does not mean unset: it turns vacuums for inserts off. */
	int inserts = options != NULL && options->vacuum_ins_threshold >= -1 ?
					  options->vacuum_ins_threshold :
					  autovacuum_vac_ins_thresh;

	gauges[REASON_DEAD_ROWS].threshold = most_dead >= 0 ? Min(dead, most_dead) : dead;
	if (inserts >= 0)
		gauges[REASON_INSERTS].threshold =
			inserts + PARAMETER(options, vacuum_ins_scale_factor, autovacuum_vac_ins_scale) * rows *
						  compat_share_for_inserts(class);
	gauges[REASON_CHANGES].threshold =
		PARAMETER(options, analyze_threshold, autovacuum_anl_thresh) +
		PARAMETER(options, analyze_scale_factor, autovacuum_anl_scale) * rows;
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

static void
read_counters(Relation table, SchedulingFacts *facts)
{
	const PgStat_StatTabEntry *counters = pgstat_fetch_stat_tabentry(RelationGetRelid(table));

	if (counters != NULL && pgstat_track_counts)
	{
		facts->gauges[REASON_DEAD_ROWS].amount = (double) counters->dead_tuples;
		facts->gauges[REASON_INSERTS].amount = (double) counters->ins_since_vacuum;
		facts->gauges[REASON_CHANGES].amount = (double) counters->mod_since_analyze;
		if (counters->vacuum_count > 0 || counters->autovacuum_count > 0 ||
			counters->analyze_count > 0 || counters->autoanalyze_count > 0)
			return;
	}
	consult_visibility_map(table, facts);
}

/* Returns the facts that need no lock.  The size among them is only an estimate. */
static SchedulingFacts
read_ages(Form_pg_class class, const AutoVacOpts *options, const TableSettings *settings)
{
	SchedulingFacts facts = {
		.gathered_at = GetCurrentTimestamp(),
		.next_xid = ReadNextTransactionId(),
		.pages = Max((BlockNumber) class->relpages, scheduler_min_table_pages()),
		.enabled = options == NULL || options->enabled,
		.autovacuum_analyzes = AutoVacuumingActive(),
		.frozen = {class->relfrozenxid, class->relminmxid},
		.cutoffs.multixact = GetOldestMultiXactId(),
		.own_cost = {PARAMETER(options, vacuum_cost_delay, -1),
					 PARAMETER(options, vacuum_cost_limit, -1)},
	};

	for (Reason reason = 0; reason < REASONS; reason++)
		facts.gauges[reason].threshold = -1;
	facts.gauges[REASON_XID_AGE] =
		(Gauge){(int32) (facts.next_xid - class->relfrozenxid), settings->freeze_max_age};
	facts.gauges[REASON_MULTIXACT_AGE] = (Gauge){
		(int32) (ReadNextMultiXactId() - class->relminmxid), settings->multixact_freeze_max_age};
	return facts;
}

/* Adds the facts that need the open table. */
static Finding
measure(const Target *target, const AutoVacOpts *options, SchedulingFacts *facts)
{
	Relation table = relation_open(target->table, NoLock);
	Finding finding = FINDING_NOT_OURS;

	Assert(CheckRelationLockedByMe(table, AccessShareLock, true));
	facts->pages = RelationGetNumberOfBlocks(table);
	if (facts->pages >= scheduler_min_table_pages())
	{
		/* ANALYZE takes an XID to store its statistics, and TOAST tables have none. */
		facts->may_analyze =
			target->table == target->owner && xid_limits_remaining(xid_limits_read()) > 0;
		facts->cutoffs.xid = GetOldestNonRemovableTransactionId(table);
		set_row_thresholds(table->rd_rel, options, facts->gauges);
		read_counters(table, facts);
		finding = FINDING_FACTS;
	}
	relation_close(table, NoLock);
	return finding;
}

static Finding
gather(Target *target, bool has_lock, SchedulingFacts *facts, TableSettings *settings)
{
	HeapTuple table = fetch_row(target->table);
	HeapTuple owner = fetch_row(target->owner);
	const AutoVacOpts *options;

	Assert(IsTransactionState() && target->database == MyDatabaseId);
	if (table == NULL || owner == NULL || !name_target(target, (Form_pg_class) GETSTRUCT(owner)))
		return FINDING_NOT_OURS;
	if (!selection_takes(target))
		return FINDING_EXCLUDED;

	options = stored_options(table);
	if (options == NULL)
		options = stored_options(owner);
	*settings = resolve_settings(options);
	*facts = read_ages((Form_pg_class) GETSTRUCT(table), options, settings);
	if (has_lock)
		return measure(target, options, facts);
	if (!policy_is_old(facts))
		return FINDING_LOCKED;

	/*
	 * The removal cutoff can be had only for an open table, so the job will find out
	 * the real one.
	 */
	facts->cutoffs.xid = facts->next_xid;
	return FINDING_LOCKED_AND_OLD;
}

/* Takes the target's OIDs, and fills in the rest.  Never waits for the table, and keeps no lock. */
Finding
facts_gather(Target *target, SchedulingFacts *facts, TableSettings *settings)
{
	bool has_lock = ConditionalLockRelationOid(target->table, AccessShareLock);
	Finding finding = gather(target, has_lock, facts, settings);

	if (has_lock)
		UnlockRelationOid(target->table, AccessShareLock);
	return finding;
}
