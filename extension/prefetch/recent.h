/*
 * recent.h
 *	  The blocks that records between replay and the decoder refer to.
 */
#ifndef UPKEEP_PREFETCH_RECENT_H
#define UPKEEP_PREFETCH_RECENT_H

#include "access/xlogdefs.h"
#include "storage/buf_internals.h"

extern void prefetch_recent_create(void);
extern void prefetch_recent_clear(void);

/* Notes a reference at "lsn", and says whether one that is not replayed yet came before. */
extern bool prefetch_recent_note(const BufferTag *tag, XLogRecPtr lsn, XLogRecPtr replayed);

#endif
