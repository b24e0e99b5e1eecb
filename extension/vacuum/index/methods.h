/*
 * methods.h
 *	  What the engine must know of each index access method.
 */
#ifndef UPKEEP_METHODS_H
#define UPKEEP_METHODS_H

#include "utils/relcache.h"

/* An access method of an extension has none of these traits. */
typedef struct IndexMethod
{
	Oid oid;

	/*
	 * It lowers its count of entries to the table's count of rows, unless that is marked
	 * as an estimate.  So it must be told when the count comes from a sample.
	 */
	bool caps_count_at_heap;

	/*
	 * It empties its pending list only when it gets no earlier result, and holds a page of
	 * that list locked at one of its delay points.
	 */
	bool has_pending_list;

	bool deletes_nothing; /* its bulk deletion returns at once */
} IndexMethod;

extern const IndexMethod *method_of(Relation index);

/* May this run in parallel mode, and so in any process? */
extern bool method_deletes_in_parallel(Relation index);
extern bool method_cleans_in_parallel(Relation index, bool after_deletion);

/* Can vacuum/btree/ take the place of its bulk deletion? */
extern bool method_can_be_shared(Relation index);

extern bool method_cleanup_always_scans(Relation index);

#endif
