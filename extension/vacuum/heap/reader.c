/*
 * reader.c
 *	  Reads the pages that a phase asks for, and hands them to it one by one.
 *
 * A read stream keeps the ring that it began with.  When the failsafe drops the
 * ring, the stream is run dry and another takes over.
 */
#include "postgres.h"

#include "storage/bufmgr.h"

#include "vacuum/heap/read_ahead.h"
#include "vacuum/heap/reader.h"
#include "vacuum/run/stream.h"

/* How far read-ahead runs in front of the stream, where the data is cold. */
#define QUEUE_LENGTH 512

typedef struct Request
{
	BlockNumber block;
	uint32 tag;
} Request;

typedef struct Reader
{
	PageSource *source;
	BufferAccessStrategy ring; /* of the current stream */
	ReadAhead ahead;

	uint32 taken;
	uint32 queued;
	Request queue[QUEUE_LENGTH];
} Reader;

static void
fill_queue(Reader *reader)
{
	while (reader->queued - reader->taken < (read_ahead_is_cold(&reader->ahead) ? QUEUE_LENGTH : 1))
	{
		uint32 slot = reader->queued % QUEUE_LENGTH;
		BlockNumber block = reader->source->next(reader->source, &reader->queue[slot].tag);

		if (!BlockNumberIsValid(block))
		{
			read_ahead_flush(&reader->ahead);
			break;
		}
		reader->queue[slot].block = block;
		reader->queued++;
		read_ahead_add(&reader->ahead, block);
	}
}

static BlockNumber
next_block(void *state, void *request)
{
	Reader *reader = state;
	uint32 slot = reader->taken % QUEUE_LENGTH;

	if (reader->ring != process_ring(reader->source->process))
		return InvalidBlockNumber;

	fill_queue(reader);
	if (reader->taken == reader->queued)
		return InvalidBlockNumber;
	reader->taken++;
	*(Request *) request = reader->queue[slot];
	return reader->queue[slot].block;
}

/* Returns whether there was any page. */
static bool
run_stream(Reader *reader)
{
	PageSource *source = reader->source;
	Process *process = source->process;
	Stream stream;
	bool any = false;
	Buffer buffer;
	void *data;

	reader->ring = process_ring(process);
	stream_begin(&stream, (StreamRequest){process->table, reader->ring, 0, next_block, reader,
										  sizeof(Request)});
	while (BufferIsValid(buffer = stream_next(&stream, &data)))
	{
		Request request = *(Request *) data;

		if (!any)
			crew_note_claim(process->crew);
		any = true;
		process->position.block = request.block;

		/* With another page's tag, a phase would free the wrong items. */
		if (unlikely(request.block != BufferGetBlockNumber(buffer)))
			elog(ERROR, "read stream gave block %u in place of %u", BufferGetBlockNumber(buffer),
				 request.block);
		source->visit(source, buffer, request.tag);
		tick_between_pages(&process->tick);

		/* An error from reading ahead names its own block, which is not this one. */
		process->position.block = InvalidBlockNumber;
	}
	stream_end(&stream);
	return any;
}

/* Returns when the source gives no page although all its earlier ones have been visited. */
void
reader_run(PageSource *source)
{
	Reader reader;

	reader.source = source;
	reader.taken = reader.queued = 0;
	read_ahead_begin(&reader.ahead, source->process->table,
					 &source->process->tally->of[BRIDGED_PAGES]);

	while (run_stream(&reader) && !(source->is_exhausted && reader.taken == reader.queued))
		continue;
}
