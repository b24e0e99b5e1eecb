/*
 * chores.h
 *	  The work on indexes that the server does only for autovacuum.
 */
#ifndef UPKEEP_SCHEDULER_CHORES_H
#define UPKEEP_SCHEDULER_CHORES_H

#include "catalog/pg_class.h"
#include "utils/relcache.h"

/* Whether this row of pg_class is that of a BRIN index with autosummarize. */
extern bool chores_summarize_index(HeapTuple row);

/* The ranges of such indexes that wait for a summary.  Never waits for an index. */
extern int64 chores_count_ranges(Relation table);

/* Each runs a transaction of its own, and returns false if the table is locked or gone. */
extern bool chores_summarize(Oid table);
extern bool chores_empty_pending_lists(Oid table);

#endif
