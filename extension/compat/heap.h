/*
 * heap.h
 *	  The server's pruning, visibility map and hint bits, with one face for all majors.
 */
#ifndef UPKEEP_COMPAT_HEAP_H
#define UPKEEP_COMPAT_HEAP_H

#include "access/heapam.h"
#include "commands/vacuum.h"

typedef struct PruneRequest
{
	Relation table;
	Buffer buffer;	   /* locked for cleanup */
	Buffer map_buffer; /* pins the page's part of the visibility map */
	GlobalVisState *visibility;
	struct VacuumCutoffs *cutoffs;
	bool frees_dead_items;		  /* only for a table without indexes */
	bool has_unsaved_hints;		  /* the caller set hint bits, which pruning is to save */
	OffsetNumber *current_offset; /* for error messages */
} PruneRequest;

/* What pruning and freezing did to a page, and what is left on it. */
typedef struct Pruning
{
	int removed_tuples;
	int frozen_tuples;
	int live_tuples;
	int recently_dead_tuples;
	int dead_items;
	bool has_tuples; /* so the page cannot be truncated away */

	/* The oldest that remain on the page, or else the cutoffs. */
	TransactionId oldest_xid;
	MultiXactId oldest_multixact;

	/* The page is all-visible, and the caller is to mark it.  A server may have done so itself. */
	bool needs_marking;
	bool is_frozen;
	TransactionId conflict_xid;
} Pruning;

/* The changes that one WAL record describes. */
typedef struct PruneRecord
{
	PruneReason reason;
	TransactionId conflict_xid;
	bool moves_tuples; /* replay then needs a cleanup lock */
	HeapTupleFreeze *frozen;
	int frozen_count;
	OffsetNumber *dead;
	int dead_count;
	OffsetNumber *unused;
	int unused_count;
} PruneRecord;

/* Does this process hold the content lock of the pinned, shared buffer? */
extern bool compat_buffer_is_locked(Buffer buffer);
extern bool compat_buffer_is_exclusive(Buffer buffer);

/* Fills dead with the line pointers that are dead afterwards, in ascending order. */
extern void compat_prune_and_freeze(const PruneRequest *request, Pruning *pruning,
									OffsetNumber *dead);
extern void compat_log_pruning(Relation table, Buffer buffer, const PruneRecord *record);

/* Cancels standby queries that may not see conflict_xid as finished.  No row or item changes. */
extern void compat_log_conflict(Relation table, Buffer buffer, TransactionId conflict_xid);

/* Sets the page's flag and its bits in the map, of which one at least must be new, and logs it. */
extern void compat_set_all_visible(Relation table, Buffer buffer, Buffer map_buffer, uint8 bits,
								   TransactionId conflict_xid);

/* For repairs.  Like the server's own, they are not logged. */
extern void compat_clear_map_bits(Relation table, Buffer buffer, Buffer map_buffer);

/* Hint bits may be written straight into the page while the first holds.  The second saves them. */
extern bool compat_may_set_hints(Buffer buffer);
extern void compat_save_hints(Buffer buffer);

/* Makes XLogCheckBufferNeedsBackup() give a current answer in this process. */
extern void compat_refresh_image_rules(Relation table);

#endif
