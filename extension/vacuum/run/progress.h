/*
 * progress.h
 *	  Shows a vacuum in pg_stat_progress_vacuum, and times its phases.
 */
#ifndef UPKEEP_PROGRESS_H
#define UPKEEP_PROGRESS_H

#include "vacuum/page/dead_items.h"
#include "vacuum/run/position.h"
#include "vacuum/run/tally.h"
#include "vacuum/run/terms.h"

typedef struct Progress Progress;

/* How often the dead items have been emptied, and the sum of their sizes at those times. */
typedef struct Emptyings
{
	int count;
	int64 bytes;
} Emptyings;

extern Progress *progress_create(const Terms *terms, const Tallies *tallies, DeadItems *dead_items,
								 Position *position);
extern void progress_begin(const Progress *progress);
extern void progress_update(const Progress *progress);

/* The server ends the report when it rolls a subtransaction back.  This begins it again. */
extern void progress_resume(const Progress *progress);

/* Ends the previous phase's time, and starts this one's. */
extern void progress_enter(Progress *progress, Phase phase);
extern double progress_phase_seconds(const Progress *progress, Phase phase);

extern void progress_begin_round(Progress *progress);
extern void progress_count_index_round(Progress *progress);
extern int progress_index_rounds(const Progress *progress);
extern void progress_count_emptying(Progress *progress);
extern Emptyings progress_emptyings(const Progress *progress);

#endif
