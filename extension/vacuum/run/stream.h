/*
 * stream.h
 *	  A read stream that reads for itself while the data is in the kernel's cache.
 */
#ifndef UPKEEP_STREAM_H
#define UPKEEP_STREAM_H

#include "storage/read_stream.h"

typedef struct StreamRequest
{
	Relation relation;
	BufferAccessStrategy ring;
	int flags; /* the server's, beside READ_STREAM_MAINTENANCE */

	/* Names the next block, and fills data_size bytes for it.  InvalidBlockNumber ends the stream.
	 */
	BlockNumber (*next_block)(void *state, void *data);
	void *state;
	Size data_size;
} StreamRequest;

/* This must not move between stream_begin() and stream_end(). */
typedef struct Stream
{
	StreamRequest request;
	ReadStream *inner;
	bool is_synchronous;
	bool found_cold;
	long input_at_start;
	int until_look;
} Stream;

extern void stream_begin(Stream *stream, StreamRequest request);
extern Buffer stream_next(Stream *stream, void **data);
extern void stream_end(Stream *stream);

/* For the leader, as it leaves a vacuum.  After an error, it unlocks the page that it was at. */
extern void stream_let_go(void);

/* How much this process has read from disks, by the kernel's count. */
extern long stream_disk_input(void);

#endif
