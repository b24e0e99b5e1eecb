/*
 * batch.h
 *	  The pages that the launcher gives a worker, and what became of them.
 */
#ifndef UPKEEP_EARLY_BATCH_H
#define UPKEEP_EARLY_BATCH_H

#include "storage/block.h"
#include "storage/bufpage.h"
#include "storage/relfilelocator.h"

/* A region is the part of a table that one page of the visibility map describes. */
#define REGION_BLOCKS ((BlockNumber) (BLCKSZ - MAXALIGN(SizeOfPageHeaderData)) * 4)

#define BATCH_PAGES REGION_BLOCKS
#define BATCH_REGIONS 512

typedef enum Visit
{
	VISIT_LATER,   /* not reached, in use, or too new: it may be tried again */
	VISIT_FILLING, /* it has room for more rows */
	VISIT_MISSED,  /* it is no longer cheap, needs nothing, or is gone */
	VISIT_PRUNED,  /* it keeps dead items, which only a vacuum can free */
	VISIT_MARKED
} Visit;

typedef struct BatchPage
{
	BlockNumber block;

	/* From the launcher, the newest that changed the page.  After a visit, its removal cutoff. */
	TransactionId xid;
	bool must_be_dirty; /* it is not worth a read or a write */
	bool must_be_full;
	uint8 visit;
} BatchPage;

typedef struct BatchRegion
{
	RelFileLocator file;
	uint32 number;
	int first_page;
	int page_count;
	bool is_refused; /* the table is not for us, or the worker failed in it */
} BatchRegion;

typedef struct Batch
{
	Oid database;
	Oid database_owner;
	int region_count;
	int page_count;
	BatchRegion regions[BATCH_REGIONS];
	BatchPage pages[BATCH_PAGES];
} Batch;

#endif
