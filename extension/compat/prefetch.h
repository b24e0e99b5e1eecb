/*
 * prefetch.h
 *	  What the prefetcher needs that differs between versions and systems.
 */
#ifndef UPKEEP_PREFETCH_COMPAT_H
#define UPKEEP_PREFETCH_COMPAT_H

#include <fcntl.h>

#include "common/relpath.h"
#include "storage/procnumber.h"
#include "storage/relfilelocator.h"

#ifdef USE_POSIX_FADVISE
#define CAN_ADVISE_KERNEL true
#define advise_kernel(file, offset, length, advice)                                                \
	((void) posix_fadvise(file, offset, length, POSIX_FADV_##advice))
#else
#define CAN_ADVISE_KERNEL false
#define advise_kernel(file, offset, length, advice) ((void) 0)
#endif

/* The buffer holds MAXPGPATH bytes. */
static inline void
copy_relation_path(char *buffer, RelFileLocator locator, ForkNumber fork)
{
#if PG_VERSION_NUM >= 180000
	RelPathStr path = relpathperm(locator, fork);

	strlcpy(buffer, path.str, MAXPGPATH);
#else
	char *path = relpathperm(locator, fork);

	strlcpy(buffer, path, MAXPGPATH);
	pfree(path);
#endif
}

#endif
