/*
 * read_ahead.h
 *	  Brings the pages of a cold table into the kernel's cache in few, large reads.
 */
#ifndef UPKEEP_READ_AHEAD_H
#define UPKEEP_READ_AHEAD_H

#include "storage/block.h"
#include "utils/relcache.h"

typedef struct ReadAhead
{
	Relation table;
	int until_probe;
	int cold_for; /* probes */
	BlockNumber max_gap;

	/* The range that is being gathered. */
	BlockNumber first;
	BlockNumber end;

	int64 *bridged_pages; /* counts the pages of the gaps */
} ReadAhead;

extern void read_ahead_begin(ReadAhead *ahead, Relation table, int64 *bridged_pages);
extern void read_ahead_add(ReadAhead *ahead, BlockNumber block);
extern void read_ahead_flush(ReadAhead *ahead);

static inline bool
read_ahead_is_cold(const ReadAhead *ahead)
{
	return ahead->cold_for > 0;
}

#endif
