/*
 * segment.c
 *	  Gets dynamic shared memory, or finds out without an error that there is too little.
 */
#include "postgres.h"

#include "access/session.h"
#include "utils/guc.h"

#include "vacuum/run/attempt.h"
#include "vacuum/run/segment.h"

/* This is more than the server allocates to launch workers, where running out is an error. */
#define LAUNCH_BYTES(seats) ((Size) (128 + 32 * (seats)) * 1024 + EstimateGUCStateSpace())

typedef struct SegmentRequest
{
	Size size; /* 0 for none */
	int seats;
	dsm_segment *segment;
} SegmentRequest;

/* Raises an error if the segment, or what launching workers needs beside it, cannot be had. */
static void
create_segment(void *argument)
{
	SegmentRequest *request = argument;

	(void) GetSessionDsmHandle();
	if (request->size > 0)
		request->segment = dsm_create(request->size, 0);
	dsm_detach(dsm_create(LAUNCH_BYTES(request->seats), 0));

	/* The segment has to outlive the attempt's subtransaction. */
	if (request->size > 0)
		dsm_pin_mapping(request->segment);
}

static bool
is_no_cancel(int sqlstate)
{
	return ERRCODE_TO_CATEGORY(sqlstate) != ERRCODE_OPERATOR_INTERVENTION;
}

dsm_segment *
segment_create(Size size, int seats)
{
	SegmentRequest request = {size, seats, NULL};

	if (!attempt(create_segment, &request, is_no_cancel))
		return NULL;
	dsm_unpin_mapping(request.segment);
	return request.segment;
}

bool
segment_leaves_room_to_launch(int seats)
{
	SegmentRequest request = {.seats = seats};

	return attempt(create_segment, &request, is_no_cancel);
}
