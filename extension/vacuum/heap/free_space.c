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

#include "storage/freespace.h"

#include "vacuum/heap/free_space.h"

/*
 * Stock publishes every 8 GB.  Our processes each cover only a part of the table,
 * so they take shorter steps.  One of this length touches about four map pages.
 */
#define PUBLISH_BLOCKS 4096

static bool
has_rounds(const Vacuum *vacuum)
{
	return vacuum->shared->collects_dead_items && !VacuumFailsafeActive;
}

static void
publish(Vacuum *vacuum)
{
	FreeSpaceMapVacuumRange(vacuum->table, vacuum->unpublished.next, vacuum->unpublished.end);
	vacuum->unpublished = (Range){0};
}

void
free_space_record(Vacuum *vacuum, BlockNumber block, Size space)
{
	Range *unpublished = &vacuum->unpublished;

	RecordPageWithFreeSpace(vacuum->table, block, space);
	unpublished->next = unpublished->end == 0 ? block : Min(unpublished->next, block);
	unpublished->end = Max(unpublished->end, block + 1);
	if (unpublished->end - unpublished->next >= PUBLISH_BLOCKS && !has_rounds(vacuum))
		publish(vacuum);
}

/* The other processes may be busy for a long time yet. */
void
free_space_end_phase(Vacuum *vacuum)
{
	if (vacuum->unpublished.end > 0 && vacuum->shared->seat_count > 1 && !has_rounds(vacuum))
		publish(vacuum);
}
