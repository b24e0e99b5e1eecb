/*
 * context.h
 *	  All that the code of this folder knows of a vacuum, and what it tells its caller.
 */
#ifndef UPKEEP_CONTEXT_H
#define UPKEEP_CONTEXT_H

#include "compat/heap.h"
#include "vacuum/page/dead_items.h"
#include "vacuum/page/xid_status.h"

/* One process has one for each table. */
typedef struct PageContext
{
	Relation table;
	struct VacuumCutoffs cutoffs;
	GlobalVisState *visibility;
	int index_count;
	FateCache fates;

	/* The caller pins the page's part of the visibility map here before it locks the page. */
	Buffer map_buffer;

	/* For error messages. */
	const char *schema_name;
	Relation *indexes;
	OffsetNumber *current_offset;
} PageContext;

/* A page's bits in the visibility map, before and after the work on it. */
typedef struct MapChange
{
	uint8 before;
	uint8 after;
} MapChange;

/* What became of a page that was pruned or passed over. */
typedef struct PageResult
{
	Pruning rows;
	int missed_tuples; /* dead, but left because the page was pinned */
	MapChange map;
	Offsets dead; /* line pointers that the indexes may refer to, in ascending order */
} PageResult;

#endif
