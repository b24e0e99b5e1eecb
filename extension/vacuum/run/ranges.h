/*
 * ranges.h
 *	  Divides a sequence of pages between the processes.
 */
#ifndef UPKEEP_RANGES_H
#define UPKEEP_RANGES_H

#include "vacuum/run/state.h"

#define MAX_BATCH_SIZE 256

extern void ranges_start(Vacuum *vacuum, uint32 count);
extern bool ranges_claim(Vacuum *vacuum, Range *batch);
extern void ranges_put_back(Vacuum *vacuum, const Range *batch);
extern bool ranges_remain(const Vacuum *vacuum);

extern Range *ranges_save(const Vacuum *vacuum);
extern void ranges_restore(Vacuum *vacuum, Range *saved, uint32 count);

#endif
