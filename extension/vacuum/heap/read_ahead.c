/*
 * read_ahead.c
 *	  Brings the pages of a cold table into the kernel's cache in few, large reads.
 *
 * Skipping single pages turns a sequential read into many small ones, and a disk
 * charges by the request.  So where the data is cold, short gaps are read along.
 * They get no further than the kernel's cache: they take no shared buffer, and
 * are not checked or scanned.
 *
 * Coldness is found out by prefetching a single block now and then, and looking
 * whether the kernel charged this process for any input.
 */
#include "postgres.h"

#include "storage/bufmgr.h"
#include "storage/fd.h"
#include "storage/smgr.h"
#include "utils/rel.h"
#include "utils/spccache.h"

#include "vacuum/run/plan.h"
#include "vacuum/run/stream.h"
#include "vacuum/heap/read_ahead.h"

#define PAGES_BEFORE_FIRST_PROBE 8
#define PAGES_BETWEEN_PROBES 64
#define PROBES_STILL_COLD 4

/* Cloud volumes count a larger request as several, and the kernel may cut it short. */
#define MAX_RANGE_BLOCKS (256 * 1024 / BLCKSZ)

void
read_ahead_begin(ReadAhead *ahead, Relation table, int64 *bridged_pages)
{
	*ahead = (ReadAhead){
		.table = table,
		.until_probe = PAGES_BEFORE_FIRST_PROBE,
		.bridged_pages = bridged_pages,
	};
}

static void
probe(ReadAhead *ahead, BlockNumber block)
{
	Oid tablespace = ahead->table->rd_rel->reltablespace;
	long before = stream_disk_input();
	double random_cost;
	double sequential_cost;

	ahead->until_probe = PAGES_BETWEEN_PROBES;
	if ((io_direct_flags & IO_DIRECT_DATA) ||
		get_tablespace_maintenance_io_concurrency(tablespace) == 0)
		return;

	(void) PrefetchBuffer(ahead->table, MAIN_FORKNUM, block);
	if (stream_disk_input() == before)
	{
		ahead->cold_for = Max(ahead->cold_for - 1, 0);
		return;
	}

	get_tablespace_page_costs(tablespace, &random_cost, &sequential_cost);
	ahead->max_gap = plan_bridged_gap(random_cost, sequential_cost);
	ahead->cold_for = PROBES_STILL_COLD;
}

void
read_ahead_flush(ReadAhead *ahead)
{
	if (ahead->end > ahead->first)
		(void) smgrprefetch(RelationGetSmgr(ahead->table), MAIN_FORKNUM, ahead->first,
							(int) (ahead->end - ahead->first));
	ahead->first = ahead->end;
}

/* Takes note of a block that will be read soon. */
void
read_ahead_add(ReadAhead *ahead, BlockNumber block)
{
	if (--ahead->until_probe <= 0)
		probe(ahead, block);

	if (!read_ahead_is_cold(ahead) || block < ahead->end || block - ahead->end > ahead->max_gap ||
		block - ahead->first >= MAX_RANGE_BLOCKS)
		read_ahead_flush(ahead);
	if (!read_ahead_is_cold(ahead))
		return;

	if (ahead->first == ahead->end)
		ahead->first = block;
	else
		*ahead->bridged_pages += block - ahead->end;
	ahead->end = block + 1;
}
