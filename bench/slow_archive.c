/*
 * slow_archive.c
 *	  A library for LD_PRELOAD that makes opening a WAL segment beneath the
 *	  directory SLOW_ARCHIVE take SLOW_ARCHIVE_MICROSECONDS longer, to stand for
 *	  object storage, whichever program reads it.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#undef _FORTIFY_SOURCE

#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SEGMENT_NAME_LENGTH 24

static int
open_slowly(const char *path, int flags, mode_t mode)
{
	const char *archive = getenv("SLOW_ARCHIVE");
	const char *delay = getenv("SLOW_ARCHIVE_MICROSECONDS");
	const char *name = strrchr(path, '/');

	if (archive != NULL && delay != NULL && name != NULL &&
		strncmp(path, archive, strlen(archive)) == 0 &&
		strspn(name + 1, "0123456789ABCDEF") == SEGMENT_NAME_LENGTH)
		usleep(strtol(delay, NULL, 10));
	return (int) syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int
open(const char *path, int flags, ...)
{
	va_list arguments;
	mode_t mode;

	va_start(arguments, flags);
	mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
	va_end(arguments);
	return open_slowly(path, flags, mode);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));
