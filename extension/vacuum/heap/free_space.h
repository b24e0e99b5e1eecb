/*
 * free_space.h
 *	  Offers the space that a vacuum finds to other sessions.
 */
#ifndef UPKEEP_FREE_SPACE_H
#define UPKEEP_FREE_SPACE_H

#include "storage/buf.h"
#include "utils/relcache.h"

#include "vacuum/run/ranges.h"

typedef struct FreeSpace
{
	Relation table;
	bool ignores_slight_changes;
	Range unpublished; /* blocks whose free space is recorded, but cannot be found yet */
} FreeSpace;

/* Unlocks and unpins the page, and records its free space. */
extern void free_space_release_page(FreeSpace *space, Buffer buffer);

/* No buffer lock may be held for these. */
extern void free_space_publish(FreeSpace *space);
extern void free_space_publish_if_due(FreeSpace *space);

#endif
