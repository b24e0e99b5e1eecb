/*
 * collect.h
 *	  Picks the blocks that replay will have to read.
 */
#ifndef UPKEEP_PREFETCH_COLLECT_H
#define UPKEEP_PREFETCH_COLLECT_H

#include "access/xlogreader.h"

#include "prefetch/plan.h"

/* Adds the record's blocks, except those that WAL itself shows to need no read. */
extern void prefetch_collect_blocks(Batch *batch, const DecodedXLogRecord *record,
									XLogRecPtr replayed);

/* Removes the blocks that are in memory, or not on disk, from a sorted batch. */
extern void prefetch_drop_needless_blocks(Batch *batch, XLogRecPtr replayed);

#endif
