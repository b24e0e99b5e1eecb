/*
 * files.h
 *	  The names of data files, which the major versions give out in different ways.
 */
#ifndef UPKEEP_COMPAT_FILES_H
#define UPKEEP_COMPAT_FILES_H

#include "common/relpath.h"
#include "storage/block.h"
#include "storage/procnumber.h"
#include "storage/relfilelocator.h"

/* Puts the name of the segment file that holds a block into a buffer of MAXPGPATH bytes. */
static inline void
compat_segment_path(char *buffer, RelFileLocator locator, ForkNumber fork, BlockNumber block)
{
#if PG_VERSION_NUM >= 180000
	RelPathStr first_segment = relpathperm(locator, fork);
	size_t length = strlcpy(buffer, first_segment.str, MAXPGPATH);
#else
	char *first_segment = relpathperm(locator, fork);
	size_t length = strlcpy(buffer, first_segment, MAXPGPATH);

	pfree(first_segment);
#endif

	Assert(length < MAXPGPATH);
	if (block >= RELSEG_SIZE)
		snprintf(buffer + length, MAXPGPATH - length, ".%u", block / RELSEG_SIZE);
}

#endif
