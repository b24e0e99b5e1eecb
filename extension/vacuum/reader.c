/*
 * reader.c
 *	  Reads the pages that a phase asks for, and hands them to it one by one.
 *
 * A read stream keeps the ring that it began with.  When the failsafe drops the
 * ring, the stream is run dry and another takes over.
 */
#include "postgres.h"

#include "storage/bufmgr.h"
#include "storage/read_stream.h"

#include "vacuum/pace.h"
#include "vacuum/reader.h"

typedef struct Reader
{
	PageSource *source;
	BufferAccessStrategy ring;
} Reader;

static BlockNumber
next_block(ReadStream *stream, void *state, void *tag)
{
	Reader *reader = state;

	if (reader->ring != reader->source->vacuum->ring)
		return InvalidBlockNumber;
	return reader->source->next(reader->source, tag);
}

/* Returns whether there was any page. */
static bool
run_stream(PageSource *source)
{
	Vacuum *vacuum = source->vacuum;
	Reader reader = {source, vacuum->ring};
	ReadStream *stream =
		read_stream_begin_relation(READ_STREAM_MAINTENANCE, vacuum->ring, vacuum->table,
								   MAIN_FORKNUM, next_block, &reader, sizeof(uint32));
	bool any = false;
	Buffer buffer;
	void *tag;

	while (BufferIsValid(buffer = read_stream_next_buffer(stream, &tag)))
	{
		any = true;
		vacuum->block = BufferGetBlockNumber(buffer);
		source->visit(source, buffer, *(uint32 *) tag);
		pace_between_pages(vacuum);

		/* An error from reading ahead names its own block, which is not this one. */
		vacuum->block = InvalidBlockNumber;
	}
	read_stream_end(stream);
	return any;
}

/* Returns once the source has no page to give, although none is outstanding. */
void
reader_run(PageSource *source)
{
	while (run_stream(source))
		continue;
}
