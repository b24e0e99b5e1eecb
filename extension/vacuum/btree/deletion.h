/*
 * deletion.h
 *	  Has the server unlink the leaves that a batch found empty.
 */
#ifndef UPKEEP_DELETION_H
#define UPKEEP_DELETION_H

#include "vacuum/btree/tree.h"

/* One serves all the batches of a cycle, and must not move. */
typedef struct Deletion
{
	Tree *tree;
	IndexVacuumInfo info;
	BTVacState server;
	int most_pending; /* the server's limit on the pages that wait for the free space map */
} Deletion;

/* All three are for the owner, while nobody sweeps.  They add their pages to result. */
extern void deletion_begin(Deletion *deletion, Tree *tree, IndexBulkDeleteResult *result);
extern void deletion_do_batch(Deletion *deletion, Range batch);
extern void deletion_end(Deletion *deletion);

#endif
