/*
 * reader.h
 *	  Reads the pages that a phase asks for, and hands them to it one by one.
 */
#ifndef UPKEEP_READER_H
#define UPKEEP_READER_H

#include "vacuum/run/process.h"

typedef struct PageSource
{
	/* Returns InvalidBlockNumber if there is none for now.  Runs some way ahead of visit. */
	BlockNumber (*next)(struct PageSource *source, uint32 *tag);

	/* Gets each page that next named, pinned and unlocked, and releases it. */
	void (*visit)(struct PageSource *source, Buffer buffer, uint32 tag);

	Process *process;
	bool is_exhausted; /* next sets this when it will never have another */
} PageSource;

extern void reader_run(PageSource *source);

#endif
