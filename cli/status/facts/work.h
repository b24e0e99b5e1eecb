/*
 * work.h
 *	  What pg_upkeep has done, from its views upkeep.work and upkeep.early_vacuum.
 */
#ifndef UPKEEP_STATUS_FACTS_WORK_H
#define UPKEEP_STATUS_FACTS_WORK_H

#include "engine_facts.h"

#define EARLY_SETTING UPKEEP_NAME ".early_vacuum"

typedef enum WorkFigure
{
	WORK_TABLES,
	WORK_STOCK_RUNS,
	WORK_SCANNED_BYTES,
	WORK_DIRTIED_BYTES,
	WORK_ROWS_REMOVED,
	WORK_ROWS_FROZEN,
	WORK_WAL_BYTES,
	WORK_SECONDS, /* this and the next have fractions */
	WORK_PAUSED_SECONDS
} WorkFigure;
#define WORK_FIGURE_COUNT (WORK_PAUSED_SECONDS + 1)

/* The name is a field of the JSON and a part of a metric's name, and so never changes. */
typedef struct WorkFigureTitle
{
	const char *name;
	const char *help;
} WorkFigureTitle;

extern const WorkFigureTitle work_figure_titles[WORK_FIGURE_COUNT];

typedef struct WorkSource
{
	const char *name;
	double figures[WORK_FIGURE_COUNT];
} WorkSource;

/* The counts are since the server started. */
typedef struct EarlyPasses
{
	const char *state;	/* printable */
	const char *reason; /* printable, or NULL */
	int64 passes;
	int64 failures;
	int64 pages_marked;
	int64 pages_reopened;
} EarlyPasses;

typedef struct Work
{
	bool is_wanted;		/* the server counts it, and the report is to show it */
	bool is_read;		/* without this, the fields after the next are void */
	const char *remedy; /* the statement that would let us read the views, or NULL */
	double seconds_counted;
	WorkSource *sources;
	int source_count;
	EarlyPasses early;
} Work;

extern double total_work(const Work *work, WorkFigure figure);

/* The pages that a vacuum can now skip, and of which it would have logged an image each. */
extern int64 spared_pages(const EarlyPasses *early);

#endif
