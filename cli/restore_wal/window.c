/*
 * window.c
 *	  Which segments the fetcher fetches and keeps.  Nothing here touches a file
 *	  or a process.
 */
#include "postgres_fe.h"

#include "window.h"

#define MAX_WINDOW_SIZE 1024

Window
restore_window_create(SegmentId served, uint64 size, int jobs, bool probing)
{
	Window window = {
		.size = (int) Min(Max(size, 1), MAX_WINDOW_SIZE), .jobs = jobs, .probing = probing};

	window.slots = pg_malloc0_array(Slot, window.size);
	restore_window_move(&window, served);
	return window;
}

bool
restore_window_contains(const Window *window, SegmentId segment)
{
	return segment.timeline == window->first.timeline && segment.number >= window->first.number &&
		   segment.number < window->first.number + window->size;
}

Slot *
restore_window_slot(Window *window, SegmentId segment)
{
	Slot *slot = &window->slots[segment.number % window->size];

	if (!restore_window_contains(window, segment))
		return NULL;
	slot->segment = segment;
	return slot;
}

void
restore_window_move(Window *window, SegmentId served)
{
	Slot *slot = restore_window_slot(window, served);

	/*
	 * The server got a segment that we had failed to fetch, so our other failures
	 * are tried again.
	 */
	if (slot != NULL && slot->state != SLOT_READY)
		for (int i = 0; i < window->size; i++)
			if (window->slots[i].state == SLOT_FAILED)
				window->slots[i].state = SLOT_EMPTY;

	window->first = (SegmentId){served.timeline, served.number + 1};
}

void
restore_window_finish(Window *window, Slot *slot, bool fetched)
{
	Assert(slot->state == SLOT_RUNNING || slot->state == SLOT_DIRECT);
	slot->state = fetched ? SLOT_READY : SLOT_FAILED;
	window->probing = !fetched;
}

int
restore_window_count(const Window *window, SlotState state)
{
	int count = 0;

	for (int i = 0; i < window->size; i++)
		count += window->slots[i].state == state;
	return count;
}

Slot *
restore_window_next(Window *window)
{
	SegmentId segment = window->first;

	if (restore_window_count(window, SLOT_RUNNING) >= (window->probing ? 1 : window->jobs))
		return NULL;
	for (; restore_window_contains(window, segment); segment.number++)
	{
		Slot *slot = restore_window_slot(window, segment);

		if (slot->state == SLOT_EMPTY)
			return slot;
		if (slot->state == SLOT_FAILED || (slot->state == SLOT_DIRECT && window->probing))
			break;
	}
	return NULL;
}
