/*
 * wal_source.h
 *	  The records that replay has yet to apply.
 */
#ifndef UPKEEP_PREFETCH_WAL_SOURCE_H
#define UPKEEP_PREFETCH_WAL_SOURCE_H

#include "access/xlogreader.h"

/* The position is where a record ends. */
extern void prefetch_wal_seek(XLogRecPtr position, TimeLineID timeline);

/* NULL if there is none for now; a later call tries the same place again. */
extern const DecodedXLogRecord *prefetch_wal_next(void);

/* Reading goes on from the same place afterwards. */
extern void prefetch_wal_close(void);

#endif
