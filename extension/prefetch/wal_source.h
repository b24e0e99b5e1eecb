/*
 * wal_source.h
 *	  The records that replay has yet to apply.
 */
#ifndef UPKEEP_PREFETCH_WAL_SOURCE_H
#define UPKEEP_PREFETCH_WAL_SOURCE_H

#include "access/xlogreader.h"

/* Call this first.  The position must be where a record ends. */
extern void prefetch_wal_seek(XLogRecPtr position, TimeLineID timeline);

/* Returns NULL if there is no record for now.  A later call tries the same place again. */
extern const DecodedXLogRecord *prefetch_wal_next(void);

/* Closes the files.  The next call opens them again, and goes on from the same place. */
extern void prefetch_wal_close(void);

#endif
