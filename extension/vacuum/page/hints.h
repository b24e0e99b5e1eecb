/*
 * hints.h
 *	  Sets hint bits without dirtying the buffer.
 */
#ifndef UPKEEP_HINTS_H
#define UPKEEP_HINTS_H

#include "storage/buf.h"

#include "vacuum/page/xid_status.h"

extern bool hints_set_quietly(FateCache *fates, Buffer buffer, OffsetNumber *current_offset);

#endif
