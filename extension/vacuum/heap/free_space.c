/*
 * free_space.c
 *	  Offers the space that a vacuum finds to other sessions.
 *
 * Recording a page's space changes only the lowest level of the free space map.
 * Searches start at the top, so they find it once it has been published there.
 * The leader publishes everything after each round and at the end.  A scan that
 * collects no dead items has no rounds, so each process then publishes as it goes.
 *
 * Two processes may overwrite each other's value in an upper page.  The map is
 * only a hint, and the leader's last pass corrects it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"

#include "vacuum/heap/free_space.h"

/*
 * Stock publishes every 8 GB.  Our processes each cover only a part of the table,
 * so they take shorter steps.  One of this length touches about four map pages.
 */
#define PUBLISH_BLOCKS 4096

/* Recording any change may dirty a page at each of the map's three levels, and log their images. */
#define SLIGHT_CHANGE (BLCKSZ / 32)

void
free_space_release_page(FreeSpace *space, Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	BlockNumber block = BufferGetBlockNumber(buffer);
	bool is_new = PageIsNew(page);
	Size bytes = is_new ? BLCKSZ - SizeOfPageHeaderData : PageGetHeapFreeSpace(page);
	Range *unpublished = &space->unpublished;

	UnlockReleaseBuffer(buffer);

	/* Whoever extended the table may have begun to fill a new page, and knows better. */
	if (is_new && GetRecordedFreeSpace(space->table, block) != 0)
		return;

	if (!space->ignores_slight_changes ||
		abs((int) GetRecordedFreeSpace(space->table, block) - (int) bytes) >= SLIGHT_CHANGE)
		RecordPageWithFreeSpace(space->table, block, bytes);
	unpublished->next = unpublished->end == 0 ? block : Min(unpublished->next, block);
	unpublished->end = Max(unpublished->end, block + 1);
}

void
free_space_publish(FreeSpace *space)
{
	Assert(InterruptHoldoffCount == 0);
	if (space->unpublished.end > 0)
		FreeSpaceMapVacuumRange(space->table, space->unpublished.next, space->unpublished.end);
	space->unpublished = (Range){0};
}

void
free_space_publish_if_due(FreeSpace *space)
{
	if (space->unpublished.end - space->unpublished.next >= PUBLISH_BLOCKS)
		free_space_publish(space);
}
