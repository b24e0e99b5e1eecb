/*
 * indexes.h
 *	  The index phases: bulk deletion in each round, and the final cleanup.
 */
#ifndef UPKEEP_INDEXES_H
#define UPKEEP_INDEXES_H

#include "vacuum/run/state.h"

extern int indexes_count_worth_sharing(Relation *indexes, int count);
extern void indexes_publish(Vacuum *vacuum);
extern void indexes_open_in_worker(Vacuum *vacuum);

extern bool indexes_run(Vacuum *vacuum, Phase phase);
extern void indexes_work(Vacuum *vacuum);
extern void indexes_update_statistics(const Vacuum *vacuum);

#endif
