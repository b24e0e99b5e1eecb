/*
 * scan.h
 *	  The first phase: visits every page that cannot be skipped.
 */
#ifndef UPKEEP_SCAN_H
#define UPKEEP_SCAN_H

#include "vacuum/heap/heap_work.h"

/* For the leader. */
extern void scan_begin(HeapWork *heap);
extern bool scan_is_complete(const HeapWork *heap);

/* For every process.  Returns when no block is left, or no room for dead items. */
extern void scan_work(HeapWork *heap);

#endif
