/*
 * facts.c
 *	  What the scheduler needs to know about one table of the current database.
 *
 * The thresholds are those that the server documents for autovacuum.  As there,
 * a TOAST table is judged by itself, with its owner's parameters if it has none.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/relation.h"
#include "access/transam.h"
#include "access/visibilitymap.h"
#include "catalog/catalog.h"
#include "catalog/pg_am_d.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "scheduler/compat.h"
#include "scheduler/facts.h"
#include "scheduler/patterns.h"
#include "scheduler/settings.h"

#define PARAMETER(options, field, fallback)                                                        \
	((options) != NULL && (options)->field >= 0 ? (options)->field : (fallback))

/* Partitioned tables store nothing.  Each leaf is a table in its own right. */
bool
facts_suit_engine(const FormData_pg_class *class)
{
	return RELKIND_HAS_TABLE_AM(class->relkind) && class->relam == HEAP_TABLE_AM_OID &&
		   class->relpersistence != RELPERSISTENCE_TEMP && !IsCatalogRelationOid(class->oid);
}

static bool
patterns_name(const char *patterns, const Target *target)
{
	return patterns_match(patterns, NameStr(target->database_name), NameStr(target->schema_name),
						  NameStr(target->table_name));
}

/* Fills in the names, and returns whether the settings leave that table to us. */
static bool
name_target(Target *target, Relation owner)
{
	namestrcpy(&target->database_name, get_database_name(MyDatabaseId));
	namestrcpy(&target->schema_name, get_namespace_name(RelationGetNamespace(owner)));
	target->table_name = owner->rd_rel->relname;

	return (patterns_are_empty(scheduler_include) || patterns_name(scheduler_include, target)) &&
		   !patterns_name(scheduler_exclude, target);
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
		.log_min_duration = PARAMETER(options, log_min_duration, Log_autovacuum_min_duration),
	};
}

static void
set_row_thresholds(Form_pg_class class, const AutoVacOpts *options, Gauge *gauges)
{
	double rows = Max(class->reltuples, 0);
	int most_dead = compat_max_dead_rows(options);
	double dead = PARAMETER(options, vacuum_threshold, autovacuum_vac_thresh) +
				  PARAMETER(options, vacuum_scale_factor, autovacuum_vac_scale) * rows;

	/* Here -1 is a value, which turns such vacuums off. */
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
 * Counters that no vacuum or analysis has set may have missed anything: a crash
 * empties them.  The visibility map still knows which pages have changed.  With
 * as many as the dead rows' threshold would fill, a vacuum is due.  With fewer,
 * an analysis gets the counters going again.
 */
static void
consult_visibility_map(Relation table, TableFacts *facts)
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
read_counters(Relation table, TableFacts *facts)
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

static bool
xids_are_refused(void)
{
	TransactionId stop_limit;

	LWLockAcquire(XidGenLock, LW_SHARED);
	stop_limit = TransamVariables->xidStopLimit;
	LWLockRelease(XidGenLock);
	return TransactionIdFollowsOrEquals(ReadNextTransactionId(), stop_limit);
}

static Finding
measure(Relation table, Relation owner, TableFacts *facts, TableSettings *settings)
{
	Form_pg_class class = table->rd_rel;
	StdRdOptions *stored = (StdRdOptions *) (table->rd_options != NULL ? table : owner)->rd_options;
	const AutoVacOpts *options = stored != NULL ? &stored->autovacuum : NULL;

	*settings = resolve_settings(options);
	*facts = (TableFacts){
		.pages = RelationGetNumberOfBlocks(table),
		.enabled = options == NULL || options->enabled,
		.may_analyze = table == owner && !xids_are_refused(),
		.autovacuum_analyzes = AutoVacuumingActive(),
		.frozen = {class->relfrozenxid, class->relminmxid},
		.cutoffs = {GetOldestNonRemovableTransactionId(table), GetOldestMultiXactId()},
		.own_cost = {PARAMETER(options, vacuum_cost_delay, -1),
					 PARAMETER(options, vacuum_cost_limit, -1)},
	};
	if (facts->pages < Max(scheduler_min_table_size, 1))
		return FINDING_NOT_OURS;

	for (Reason reason = 0; reason < REASONS; reason++)
		facts->gauges[reason].threshold = -1;
	facts->gauges[REASON_XID_AGE] =
		(Gauge){(int32) (ReadNextTransactionId() - class->relfrozenxid), settings->freeze_max_age};
	facts->gauges[REASON_MULTIXACT_AGE] = (Gauge){
		(int32) (ReadNextMultiXactId() - class->relminmxid), settings->multixact_freeze_max_age};
	set_row_thresholds(class, options, facts->gauges);
	read_counters(table, facts);
	return FINDING_FACTS;
}

/* Returns NULL, and says why, if the table cannot be had at once. */
static Relation
open_if_free(Oid table_id, Finding *finding)
{
	Relation table;

	*finding = FINDING_LOCKED;
	if (!ConditionalLockRelationOid(table_id, AccessShareLock))
		return NULL;

	*finding = FINDING_NOT_OURS;
	table = try_relation_open(table_id, NoLock);
	if (table == NULL)
		UnlockRelationOid(table_id, AccessShareLock);
	return table;
}

/* Takes the target's OIDs, and fills in the rest.  Never waits, and keeps no lock. */
Finding
facts_gather(Target *target, TableFacts *facts, TableSettings *settings)
{
	Finding finding;
	Relation owner = open_if_free(target->owner, &finding);
	Relation table = owner != NULL ? open_if_free(target->table, &finding) : NULL;

	if (table != NULL && facts_suit_engine(table->rd_rel) && facts_suit_engine(owner->rd_rel) &&
		name_target(target, owner))
		finding = measure(table, owner, facts, settings);

	if (table != NULL)
		relation_close(table, AccessShareLock);
	if (owner != NULL)
		relation_close(owner, AccessShareLock);
	return finding;
}
