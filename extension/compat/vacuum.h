/*
 * vacuum.h
 *	  How VACUUM's options, statistics and reports differ between major versions.
 */
#ifndef UPKEEP_COMPAT_VACUUM_H
#define UPKEEP_COMPAT_VACUUM_H

#include "commands/progress.h"
#include "commands/vacuum.h"
#include "executor/instrument.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "pgstat.h"
#include "utils/backend_status.h"
#include "utils/rel.h"

#if PG_VERSION_NUM < 170000 || PG_VERSION_NUM >= 190000
#error "pg_upkeep needs PostgreSQL 17 or 18"
#endif

/* These have other names in 19. */
#define COMPAT_LOG_MIN_DURATION log_min_duration /* a field of VacuumParams */
#define COMPAT_WAIT_EVENT_BUFFER_PIN WAIT_EVENT_BUFFER_PIN

#if PG_VERSION_NUM >= 180000

#define UPKEEP_MODULE_MAGIC PG_MODULE_MAGIC_EXT(.name = "pg_upkeep", .version = UPKEEP_VERSION)

/* VACUUM takes ONLY, and without it includes inheritance children. */
#define COMPAT_HAS_VACUUM_ONLY true

/* VERBOSE has more figures, and says "reads" where 17 says "misses". */
#define COMPAT_HAS_LONGER_REPORT true

static inline void
compat_vacuum_delay_point(void)
{
	vacuum_delay_point(false);
}

static inline bool
compat_table_allows_truncation(Relation table)
{
	const StdRdOptions *options = (StdRdOptions *) table->rd_options;

	return options != NULL && options->vacuum_truncate_set ? options->vacuum_truncate :
															 vacuum_truncate;
}

static inline double
compat_eager_freeze_failure_rate(Relation table)
{
	const StdRdOptions *options = (StdRdOptions *) table->rd_options;

	if (options != NULL && options->vacuum_max_eager_freeze_failure_rate >= 0)
		return options->vacuum_max_eager_freeze_failure_rate;
	return vacuum_max_eager_freeze_failure_rate;
}

static inline int64
compat_wal_buffers_full(const WalUsage *usage)
{
	return usage->wal_buffers_full;
}

/* Milliseconds of cost delay in this vacuum, or -1 if they are not tracked. */
static inline double
compat_cost_delay_time(void)
{
	if (!track_cost_delay_timing)
		return -1;
	return (double) MyBEEntry->st_progress_param[PROGRESS_VACUUM_DELAY_TIME] / 1e6;
}

/* Sends the leader the delay that this worker has not reported yet. */
static inline void
compat_flush_worker_delay_time(void)
{
	if (track_cost_delay_timing)
		pgstat_progress_parallel_incr_param(PROGRESS_VACUUM_DELAY_TIME,
											parallel_vacuum_worker_delay_ns);
}

#define compat_update_relstats vac_update_relstats
#define compat_report_vacuum(table, live, dead, started)                                           \
	pgstat_report_vacuum(RelationGetRelid(table), (table)->rd_rel->relisshared, live, dead, started)

#else

#define UPKEEP_MODULE_MAGIC PG_MODULE_MAGIC
#define COMPAT_HAS_VACUUM_ONLY false
#define COMPAT_HAS_LONGER_REPORT false

static inline void
compat_vacuum_delay_point(void)
{
	vacuum_delay_point();
}

static inline bool
compat_table_allows_truncation(Relation table)
{
	return table->rd_options == NULL || ((StdRdOptions *) table->rd_options)->vacuum_truncate;
}

static inline double
compat_eager_freeze_failure_rate(Relation table)
{
	return 0;
}

static inline int64
compat_wal_buffers_full(const WalUsage *usage)
{
	return 0;
}

static inline double
compat_cost_delay_time(void)
{
	return -1;
}

static inline void
compat_flush_worker_delay_time(void)
{
}

#define compat_update_relstats(relation, pages, tuples, visible_pages, frozen_pages, ...)          \
	vac_update_relstats(relation, pages, tuples, visible_pages, __VA_ARGS__)
#define compat_report_vacuum(table, live, dead, started)                                           \
	pgstat_report_vacuum(RelationGetRelid(table), (table)->rd_rel->relisshared, live, dead)

#endif

#endif
