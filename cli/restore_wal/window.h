/*
 * window.h
 *	  Which segments the fetcher fetches and keeps.
 */
#ifndef UPKEEP_RESTORE_WINDOW_H
#define UPKEEP_RESTORE_WINDOW_H

typedef struct SegmentId
{
	uint32 timeline;
	uint64 number;
} SegmentId;

typedef enum SlotState
{
	SLOT_EMPTY,
	SLOT_RUNNING,
	SLOT_READY,
	SLOT_DIRECT, /* the request for it is fetching it directly */
	SLOT_FAILED	 /* we fetch nothing past it, but a request for it still runs the command */
} SlotState;

typedef struct Slot
{
	SlotState state;
	SegmentId segment;
	pid_t job; /* while it runs */
} Slot;

/* The segments that follow the last one served, on its timeline. */
typedef struct Window
{
	SegmentId first;
	int size;
	int jobs;
	bool probing; /* the archive may end here, so ask for one segment only */
	Slot *slots;  /* by segment number, modulo size */
} Window;

extern Window restore_window_create(SegmentId served, uint64 size, int jobs, bool probing);
extern bool restore_window_contains(const Window *window, SegmentId segment);

/* Returns NULL for a segment outside the window. */
extern Slot *restore_window_slot(Window *window, SegmentId segment);

/* Moves the window past a segment.  The caller must then empty the slots that fell out of it. */
extern void restore_window_move(Window *window, SegmentId served);

extern void restore_window_finish(Window *window, Slot *slot, bool fetched);
extern int restore_window_count(const Window *window, SlotState state);

/* The slot to fetch next, or NULL if there is none for now. */
extern Slot *restore_window_next(Window *window);

#endif
