/*
 * stream.c
 *	  A read stream that reads for itself while the data is in the kernel's cache.
 *
 * The server's stream hands each read to an I/O worker, or announces it to the
 * kernel beforehand.  For cached data that costs more than the read, and it keeps
 * a part of the ring pinned.  So a stream starts by reading synchronously.  Once the
 * kernel has charged the process for any input from a disk, that stream is run dry,
 * and one of the server's usual kind takes over.  The caller notices nothing.
 */
#include "postgres.h"

#include <sys/resource.h>

#include "storage/bufmgr.h"
#include "storage/fd.h"

#include "compat/buffers.h"
#include "vacuum/run/stream.h"

#define PAGES_BETWEEN_LOOKS 16

/* The page that the open stream gave last, if any. */
static struct
{
	RelFileLocator file;
	BlockNumber block;
	Buffer buffer;
} in_hand;

long
stream_disk_input(void)
{
	struct rusage usage;

	return getrusage(RUSAGE_SELF, &usage) == 0 ? usage.ru_inblock : 0;
}

static BlockNumber
next_block(ReadStream *inner, void *state, void *data)
{
	Stream *stream = state;

	if (stream->is_synchronous && --stream->until_look <= 0)
	{
		stream->until_look = PAGES_BETWEEN_LOOKS;
		stream->found_cold |= stream_disk_input() != stream->input_at_start;
	}
	if (stream->is_synchronous && stream->found_cold)
		return InvalidBlockNumber;
	return stream->request.next_block(stream->request.state, data);
}

/* The server reads the setting as the stream begins, and takes zero to mean "synchronously". */
static void
begin_inner(Stream *stream)
{
	const StreamRequest *request = &stream->request;
	int concurrency = maintenance_io_concurrency;

	stream->is_synchronous = !stream->found_cold;
	PG_TRY();
	{
		if (stream->is_synchronous)
			maintenance_io_concurrency = 0;
		stream->inner = read_stream_begin_relation(READ_STREAM_MAINTENANCE | request->flags,
												   request->ring, request->relation, MAIN_FORKNUM,
												   next_block, stream, request->data_size);
	}
	PG_FINALLY();
	{
		maintenance_io_concurrency = concurrency;
	}
	PG_END_TRY();
}

void
stream_begin(Stream *stream, StreamRequest request)
{
	*stream = (Stream){
		.request = request,
		.found_cold = (io_direct_flags & IO_DIRECT_DATA) != 0,
		.input_at_start = stream_disk_input(),
		.until_look = PAGES_BETWEEN_LOOKS,
	};
	begin_inner(stream);
}

Buffer
stream_next(Stream *stream, void **data)
{
	Buffer buffer = read_stream_next_buffer(stream->inner, data);

	if (!BufferIsValid(buffer) && stream->is_synchronous && stream->found_cold)
	{
		read_stream_end(stream->inner);
		begin_inner(stream);
		buffer = read_stream_next_buffer(stream->inner, data);
	}

	in_hand.buffer = buffer;
	in_hand.file = stream->request.relation->rd_locator;
	in_hand.block = BufferIsValid(buffer) ? BufferGetBlockNumber(buffer) : InvalidBlockNumber;
	return buffer;
}

void
stream_end(Stream *stream)
{
	in_hand.buffer = InvalidBuffer;
	read_stream_end(stream->inner);
}

void
stream_let_go(void)
{
	Buffer buffer = in_hand.buffer;

	in_hand.buffer = InvalidBuffer;
	if (BufferIsValid(buffer))
		compat_unlock_after_error(in_hand.file, in_hand.block, buffer);
}
