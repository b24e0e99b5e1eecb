/*
 * progress.h
 *	  How far a running vacuum is, over all its phases.
 */
#ifndef UPKEEP_STATUS_RULES_PROGRESS_H
#define UPKEEP_STATUS_RULES_PROGRESS_H

#include "status/facts/facts.h"

/* Any of the numbers may be UNKNOWN. */
typedef struct ShownVacuum
{
	RunningVacuum vacuum;
	const Table *table;		/* or NULL */
	const Details *details; /* NULL too for a small table whose vacuum has just begun */
	bool is_on_toast;
	bool has_moved; /* between our two looks */
	double done;	/* from 0 to 1 */
	double seconds_left;
	double scan_seconds_left;
} ShownVacuum;

extern ShownVacuum measure_vacuum(const Facts *facts, const RunningVacuum *vacuum);

/* Whether this vacuum has to go through an index of its table. */
extern bool is_index_of(const ShownVacuum *shown, const TableIndex *index);

#endif
