/*
 * write_back_log.c
 *	  A library for LD_PRELOAD that notes who starts the write-back of WAL.
 *
 * Each call of sync_file_range() on a file in pg_wal adds a line to the file that
 * WRITE_BACK_LOG names: the process, the length, the flags and the result.  The
 * server itself makes such calls only while it creates or syncs whole files.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int
sync_file_range(int descriptor, off64_t offset, off64_t length, unsigned int flags)
{
	int (*real)(int, off64_t, off64_t, unsigned int) =
		(int (*)(int, off64_t, off64_t, unsigned int)) dlsym(RTLD_NEXT, "sync_file_range");
	int result = real(descriptor, offset, length, flags);
	const char *log_path = getenv("WRITE_BACK_LOG");
	char link[64];
	char path[1024] = "";
	int log;

	(void) snprintf(link, sizeof(link), "/proc/self/fd/%d", descriptor);
	if (log_path == NULL || readlink(link, path, sizeof(path) - 1) <= 0 ||
		strstr(path, "/pg_wal/") == NULL)
		return result;

	log = open(log_path, O_WRONLY | O_CREAT | O_APPEND, 0644);
	if (log < 0 || dprintf(log, "%d %ld %u %d\n", (int) getpid(), (long) length, flags, result) < 0)
		abort();
	close(log);
	return result;
}
