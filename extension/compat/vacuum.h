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
#include "utils/wait_event.h"

#if PG_VERSION_NUM < 170000 || PG_VERSION_NUM >= 200000
#error "pg_upkeep needs PostgreSQL 17, 18 or 19"
#endif

#if PG_VERSION_NUM >= 190000

#define COMPAT_LOG_MIN_DURATION log_vacuum_min_duration /* a field of VacuumParams */
#define COMPAT_WAIT_EVENT_BUFFER_PIN WAIT_EVENT_BUFFER_CLEANUP

/* VERBOSE has a line for the memory of the dead items. */
#define COMPAT_REPORTS_MEMORY true

/* The bytes of WAL that are page images, or -1 if the server does not count them. */
static inline int64
compat_wal_image_bytes(const WalUsage *usage)
{
	return (int64) usage->wal_fpi_bytes;
}

/* Is this a wait for a lightweight lock or a buffer's content, which was one until 18? */
static inline bool
compat_is_brief_lock_wait(uint32 wait_event)
{
	uint32 class = wait_event & 0xFF000000;

	return class == PG_WAIT_LWLOCK ||
		   (class == PG_WAIT_BUFFER && wait_event != WAIT_EVENT_BUFFER_CLEANUP);
}

/* Like the server, this calls every vacuum manual that is not in an autovacuum worker. */
static inline void
compat_show_vacuum_mode(bool aggressive)
{
	int64 mode = aggressive ? PROGRESS_VACUUM_MODE_AGGRESSIVE : PROGRESS_VACUUM_MODE_NORMAL;

	pgstat_progress_update_param(PROGRESS_VACUUM_STARTED_BY, PROGRESS_VACUUM_STARTED_BY_MANUAL);
	pgstat_progress_update_param(PROGRESS_VACUUM_MODE,
								 VacuumFailsafeActive ? PROGRESS_VACUUM_MODE_FAILSAFE : mode);
}

#else

#define COMPAT_LOG_MIN_DURATION log_min_duration
#define COMPAT_WAIT_EVENT_BUFFER_PIN WAIT_EVENT_BUFFER_PIN
#define COMPAT_REPORTS_MEMORY false

static inline int64
compat_wal_image_bytes(const WalUsage *usage)
{
	return -1;
}

static inline bool
compat_is_brief_lock_wait(uint32 wait_event)
{
	return (wait_event & 0xFF000000) == PG_WAIT_LWLOCK;
}

static inline void
compat_show_vacuum_mode(bool aggressive)
{
}

#endif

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

#if PG_VERSION_NUM >= 190000
	if (options != NULL && options->vacuum_truncate != PG_TERNARY_UNSET)
		return options->vacuum_truncate == PG_TERNARY_TRUE;
#else
	if (options != NULL && options->vacuum_truncate_set)
		return options->vacuum_truncate;
#endif
	return vacuum_truncate;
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

#if PG_VERSION_NUM >= 190000
#define compat_report_vacuum pgstat_report_vacuum
#else
#define compat_report_vacuum(table, live, dead, started)                                           \
	pgstat_report_vacuum(RelationGetRelid(table), (table)->rd_rel->relisshared, live, dead, started)
#endif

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
