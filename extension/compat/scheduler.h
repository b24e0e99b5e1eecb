/*
 * scheduler.h
 *	  The scheduler's differences between the supported major versions.
 */
#ifndef UPKEEP_SCHEDULER_COMPAT_H
#define UPKEEP_SCHEDULER_COMPAT_H

#include "catalog/pg_class.h"
#include "common/relpath.h"
#include "postmaster/autovacuum.h"
#include "storage/procnumber.h"
#include "storage/relfilelocator.h"
#include "utils/rel.h"

#if PG_VERSION_NUM >= 180000

/* The most dead rows that a table may wait for, or -1. */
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

static inline char *
compat_main_fork_path(RelFileLocator locator)
{
	RelPathStr path = relpathperm(locator, MAIN_FORKNUM);

	return pstrdup(path.str);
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

static inline char *
compat_main_fork_path(RelFileLocator locator)
{
	return relpathperm(locator, MAIN_FORKNUM);
}

#endif

#endif
