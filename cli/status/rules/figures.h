/*
 * figures.h
 *	  Works out totals, rates and rankings from the facts.  Nothing here talks to
 *	  the server or prints.
 */
#ifndef UPKEEP_STATUS_FIGURES_H
#define UPKEEP_STATUS_FIGURES_H

#include "status/rules/progress.h"

typedef enum Resource
{
	RESOURCE_XIDS,
	RESOURCE_MULTIXACTS,
	RESOURCE_MEMBERS
} Resource;
#define RESOURCE_COUNT (RESOURCE_MEMBERS + 1)

/*
 * The use of one resource.  Any figure may be UNKNOWN, as seconds_left is while the
 * rate is zero.
 */
typedef struct Gauge
{
	const char *key;
	const char *title;
	int64 used;
	int64 limit; /* or NO_LIMIT */
	bool is_estimate;
	double per_second;
	double seconds_left;
} Gauge;

/* All of these are UNKNOWN for a database whose tables were not read. */
typedef struct DatabaseTotals
{
	int64 overdue_tables; /* old enough for an anti-wraparound autovacuum */
	int64 overdue_pages;  /* that those have left to freeze */
	int64 uncounted_tables;
} DatabaseTotals;

typedef struct TableRanking
{
	const Table **items;
	int count;
} TableRanking;

typedef struct Figures
{
	double sample_seconds;
	Gauge gauges[RESOURCE_COUNT];
	DatabaseTotals *totals; /* one for each of the facts' databases */
	DatabaseTotals total;	/* of those that were read */
	TableRanking oldest;
	TableRanking most_dead;
	ShownVacuum *vacuums;
	int vacuum_count;
} Figures;

/* Each ranking keeps at most top tables. */
extern Figures work_out_figures(const Facts *facts, int top);

#endif
