/*
 * finish.h
 *	  The last heap phase: comes back to the noted pages.
 */
#ifndef UPKEEP_FINISH_H
#define UPKEEP_FINISH_H

#include "vacuum/heap/heap_work.h"

/* For the leader, before any index drops the noted items. */
extern void finish_log_conflict(HeapWork *heap);

/* For the leader.  The items are freed only if every index has just dropped them. */
extern void finish_begin(HeapWork *heap, bool indexes_dropped_items);

/* For every process. */
extern void finish_work(HeapWork *heap);

#endif
