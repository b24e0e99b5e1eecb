/*
 * gauges.c
 *	  Reads a table's ages, counters and thresholds from its row of pg_class.
 *
 * The thresholds are those that the server documents for autovacuum.  Nothing
 * here opens or locks the table, so it is cheap enough for every table of a database.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/htup_details.h"
#include "access/multixact.h"
#include "access/reloptions.h"
#include "access/transam.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "catalog/pg_database.h"
#include "catalog/pg_statistic_d.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "compat/scheduler.h"
#include "scheduler/gauges.h"
#include "scheduler/settings.h"
#include "xid_limits.h"

#define PARAMETER(options, field, fallback)                                                        \
	((options) != NULL && (options)->field >= 0 ? (options)->field : (fallback))

static bool
database_is_pattern(void)
{
	HeapTuple row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
	bool is_pattern;

	if (row == NULL)
		elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
	is_pattern = ((Form_pg_database) GETSTRUCT(row))->datistemplate ||
				 !((Form_pg_database) GETSTRUCT(row))->datallowconn;
	ReleaseSysCache(row);
	return is_pattern;
}

/*
 * Returns when the server was last promoted, or zero if that is not known.  A promotion
 * writes the new timeline's history file, whose time also outlasts a restart.  A time in
 * the future is of no use, since no vacuum could get past it.
 */
static TimestampTz
promoted_at(void)
{
	static TimestampTz found = -1;
	char path[MAXPGPATH];
	struct stat status;

	if (found >= 0)
		return found;

	found = 0;
	TLHistoryFilePath(path, GetWALInsertionTimeLine());
	if (stat(path, &status) == 0)
		found = time_t_to_timestamptz(status.st_mtim.tv_sec) + status.st_mtim.tv_nsec / 1000;
	if (found < 0 || found > GetCurrentTimestamp())
		found = 0;
	return found;
}

Moment
gauges_moment(double closing_cycle)
{
	return (Moment){
		.now = GetCurrentTimestamp(),
		.next = {ReadNextTransactionId(), ReadNextMultiXactId()},
		.oldest_multixact = GetOldestMultiXactId(),
		.multixact_max_age = MultiXactMemberFreezeThreshold(),
		.closing_cycle = closing_cycle,
		.has_xids = xid_limits_remaining(xid_limits_read()) > 0,
		.freezes_all = scheduler_takes_all() && database_is_pattern(),
	};
}

const AutoVacOpts *
gauges_options(HeapTuple row)
{
	bool is_null;
	Datum text = SysCacheGetAttr(RELOID, row, Anum_pg_class_reloptions, &is_null);
	const StdRdOptions *options;

	if (is_null || !RELKIND_HAS_TABLE_AM(((Form_pg_class) GETSTRUCT(row))->relkind))
		return NULL;
	options =
		(StdRdOptions *) heap_reloptions(((Form_pg_class) GETSTRUCT(row))->relkind, text, false);
	return options != NULL ? &options->autovacuum : NULL;
}

TableSettings
gauges_settings(const AutoVacOpts *options, const Moment *moment)
{
	int keep = moment->freezes_all ? 0 : 1;

	return (TableSettings){
		.freeze_min_age = PARAMETER(options, freeze_min_age, keep * vacuum_freeze_min_age),
		.freeze_table_age = PARAMETER(options, freeze_table_age, keep * vacuum_freeze_table_age),
		.freeze_max_age =
			Min(PARAMETER(options, freeze_max_age, PG_INT32_MAX), autovacuum_freeze_max_age),
		.multixact_freeze_min_age =
			PARAMETER(options, multixact_freeze_min_age, keep * vacuum_multixact_freeze_min_age),
		.multixact_freeze_table_age = PARAMETER(options, multixact_freeze_table_age,
												keep * vacuum_multixact_freeze_table_age),
		.multixact_freeze_max_age = Min(PARAMETER(options, multixact_freeze_max_age, PG_INT32_MAX),
										moment->multixact_max_age),
		.log_min_duration = compat_autovacuum_log_duration(options),
		.log_analyze_min_duration = compat_autoanalyze_log_duration(options),
	};
}

SchedulingFacts
gauges_read_ages(Form_pg_class class, const AutoVacOpts *options, const Moment *moment)
{
	TableSettings settings = gauges_settings(options, moment);
	SchedulingFacts facts = {
		.gathered_at = moment->now,
		.next_xid = moment->next.xid,
		.pages = Max(class->relpages, 0),
		.enabled = options == NULL || options->enabled,
		.autovacuum_analyzes = AutoVacuumingActive() && !scheduler_takes_all(),
		.has_no_rival = !AutoVacuumingActive() && scheduler_takes_all(),
		.frozen = {class->relfrozenxid, class->relminmxid},
		.cutoffs = {moment->next.xid, moment->oldest_multixact},
		.own_cost = {PARAMETER(options, vacuum_cost_delay, -1),
					 PARAMETER(options, vacuum_cost_limit, -1)},
	};

	for (Reason reason = 0; reason < REASONS; reason++)
		facts.gauges[reason].threshold = -1;

	/* A partitioned table has no age, and other access methods need not keep one. */
	if (TransactionIdIsNormal(class->relfrozenxid))
		facts.gauges[REASON_XID_AGE] =
			(Gauge){(int32) (moment->next.xid - class->relfrozenxid), settings.freeze_max_age};
	if (MultiXactIdIsValid(class->relminmxid))
		facts.gauges[REASON_MULTIXACT_AGE] =
			(Gauge){(int32) (moment->next.multixact - class->relminmxid),
					settings.multixact_freeze_max_age};
	return facts;
}

double
gauges_analyze_scale_factor(const AutoVacOpts *options)
{
	return PARAMETER(options, analyze_scale_factor, autovacuum_anl_scale);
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
		gauges_analyze_scale_factor(options) * rows;
}

/* A table that is larger than the cache would not be done before the checkpoint. */
static double
foresee_dead_rows(Form_pg_class class, const PgStat_StatTabEntry *counters, const Moment *moment)
{
	TimestampTz vacuumed_at = Max(counters->last_vacuum_time, counters->last_autovacuum_time);
	double seconds = (double) (moment->now - vacuumed_at) / USECS_PER_SEC;

	if (vacuumed_at == 0 || seconds <= 0 || class->relpages > NBuffers)
		return 0;
	return (double) counters->dead_tuples * moment->closing_cycle / seconds;
}

/*
 * After a switchover the old primary keeps its counters, but replay counts nothing.  So
 * if it is promoted again, they lack all that has happened in between.
 */
static bool
are_current(const PgStat_StatTabEntry *counters)
{
	TimestampTz vacuumed_at = Max(counters->last_vacuum_time, counters->last_autovacuum_time);
	TimestampTz analyzed_at = Max(counters->last_analyze_time, counters->last_autoanalyze_time);

	return Max(vacuumed_at, analyzed_at) > promoted_at();
}

bool
gauges_add_rows(Form_pg_class class, const AutoVacOpts *options, const Moment *moment,
				SchedulingFacts *facts)
{
	const PgStat_StatTabEntry *counters =
		compat_table_counters(class->relisshared ? InvalidOid : MyDatabaseId, class->oid);

	/* ANALYZE takes an XID to store its statistics, and the server keeps none for these tables. */
	facts->may_analyze = moment->has_xids && class->relkind != RELKIND_TOASTVALUE &&
						 class->oid != StatisticRelationId;
	set_row_thresholds(class, options, facts->gauges);
	if (counters == NULL || !pgstat_track_counts)
		return false;

	facts->gauges[REASON_DEAD_ROWS].amount = (double) counters->dead_tuples;
	facts->gauges[REASON_INSERTS].amount = (double) counters->ins_since_vacuum;
	facts->gauges[REASON_CHANGES].amount = (double) counters->mod_since_analyze;
	facts->coming_dead_rows = foresee_dead_rows(class, counters, moment);
	return are_current(counters);
}
