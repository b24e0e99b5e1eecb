/*
 * history.h
 *	  The latest jobs that have ended.
 */
#ifndef UPKEEP_SCHEDULER_HISTORY_H
#define UPKEEP_SCHEDULER_HISTORY_H

#include "scheduler/records.h"
#include "scheduler/state.h"

#define LABEL_SIZE 32

/* This is the layout of a file too: see SAVED_VERSION in history.c. */
typedef struct PastJob
{
	TimestampTz started_at;
	TimestampTz finished_at;
	int64 pages_scanned;
	int64 pages_dirtied;
	int64 rows_removed;
	int64 rows_not_removable;
	int64 wal_bytes;
	Target target;
	Message message;
	char reason[LABEL_SIZE];
	char outcome[LABEL_SIZE];
	BlockNumber table_pages;
	int32 parallel_workers;
	int32 times_given_way;
	bool vacuumed;
	bool analyzed;
	bool has_totals;
} PastJob;

extern const SharedPart history_part;

/* For the launcher, which holds the lock exclusively. */
extern void history_add(const Job *job);

/* Returns a copy of the jobs, the oldest first. */
extern PastJob *history_copy(int *count);

#endif
