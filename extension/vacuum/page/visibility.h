/*
 * visibility.h
 *	  Keeps a page's all-visible flag and its bits in the visibility map.
 */
#ifndef UPKEEP_VISIBILITY_H
#define UPKEEP_VISIBILITY_H

#include "access/heapam.h"

#include "vacuum/run/state.h"

extern BlockNumber visibility_run(Relation table, BlockNumber first, BlockNumber most, bool frozen,
								  Buffer *map_buffer);
extern HTSV_Result visibility_of_tuple(Vacuum *vacuum, Buffer buffer, OffsetNumber offset);

/* With an exclusive lock, and vacuum->map_buffer pinning the page's part of the map. */
extern void visibility_mark(Vacuum *vacuum, Buffer buffer, bool frozen, TransactionId newest_xmin);
extern void visibility_judge_and_mark(Vacuum *vacuum, Buffer buffer);
extern void visibility_repair_map(Vacuum *vacuum, Buffer buffer);
extern void visibility_repair_page(Vacuum *vacuum, Buffer buffer);

#endif
