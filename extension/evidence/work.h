/*
 * work.h
 *	  Adds up the work that statements, the scheduler's jobs and early passes have done.
 */
#ifndef UPKEEP_EVIDENCE_WORK_H
#define UPKEEP_EVIDENCE_WORK_H

/* These two enums give the layout of a file: see SAVED_VERSION in work.c. */
typedef enum WorkSource
{
	WORK_OF_STATEMENT,
	WORK_OF_JOB,
	WORK_OF_EARLY_PASS,
	WORK_SOURCES
} WorkSource;

typedef enum WorkFigure
{
	WORK_TABLES,
	WORK_STOCK_RUNS,
	WORK_PAGES_SCANNED,
	WORK_PAGES_DIRTIED,
	WORK_ROWS_REMOVED,
	WORK_ROWS_FROZEN,
	WORK_WAL_BYTES,
	WORK_MICROSECONDS,
	WORK_PAUSED_MICROSECONDS,
	WORK_FIGURES
} WorkFigure;

typedef struct Work
{
	int64 of[WORK_FIGURES];
} Work;

/* These two are for the postmaster's hooks. */
extern void work_request_memory(void);
extern void work_attach_memory(void);

/* Unless a process says otherwise, its work is that of statements. */
extern void work_set_source(WorkSource source);

/* Does nothing unless the library is preloaded. */
extern void work_add(const Work *work);

#endif
