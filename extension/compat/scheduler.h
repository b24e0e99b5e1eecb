/*
 * scheduler.h
 *	  The scheduler's differences between the supported major versions.
 */
#ifndef UPKEEP_SCHEDULER_COMPAT_H
#define UPKEEP_SCHEDULER_COMPAT_H

#include "catalog/pg_class.h"
#include "pgstat.h"
#include "postmaster/autovacuum.h"
#include "utils/pgstat_internal.h"
#include "utils/rel.h"

#include "compat/vacuum.h"

/* The table's log_autovacuum_min_duration, or the server's.  The options may be NULL. */
static inline int
compat_autovacuum_log_duration(const AutoVacOpts *options)
{
	if (options != NULL && options->COMPAT_LOG_MIN_DURATION >= 0)
		return options->COMPAT_LOG_MIN_DURATION;
	return Log_autovacuum_min_duration;
}

/* The same for an analysis, which has had a setting of its own since 19. */
static inline int
compat_autoanalyze_log_duration(const AutoVacOpts *options)
{
#if PG_VERSION_NUM >= 190000
	if (options != NULL && options->log_analyze_min_duration >= 0)
		return options->log_analyze_min_duration;
	return Log_autoanalyze_min_duration;
#else
	return compat_autovacuum_log_duration(options);
#endif
}

/* A table's counters, or NULL.  The database of a shared table is InvalidOid. */
static inline PgStat_StatTabEntry *
compat_table_counters(Oid database, Oid table)
{
#if PG_VERSION_NUM >= 190000
	return pgstat_fetch_entry(PGSTAT_KIND_RELATION, database, table, NULL);
#else
	return pgstat_fetch_entry(PGSTAT_KIND_RELATION, database, table);
#endif
}

#if PG_VERSION_NUM >= 180000

/* The cap on a table's threshold for dead rows, or -1 if there is none. */
static inline int
compat_max_dead_rows(const AutoVacOpts *options)
{
	if (options != NULL && options->vacuum_max_threshold >= -1)
		return options->vacuum_max_threshold;
	return autovacuum_vac_max_thresh;
}

/* The share of a table's rows on which the threshold for inserts is based. */
static inline double
compat_share_for_inserts(Form_pg_class class)
{
	if (class->relpages <= 0 || class->relallfrozen <= 0)
		return 1;
	return 1 - (double) Min(class->relallfrozen, class->relpages) / class->relpages;
}

#else

static inline int
compat_max_dead_rows(const AutoVacOpts *options)
{
	return -1;
}

static inline double
compat_share_for_inserts(Form_pg_class class)
{
	return 1;
}

#endif

#endif
