/*
 * small_shm.c
 *	  A library for LD_PRELOAD that fails larger allocations in /dev/shm, as a full one would.
 *
 * The limit in bytes is read from the file that SMALL_SHM_LIMIT_FILE names, if it exists.
 * A limit of 0 stands for one that may not be written.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long
read_limit(void)
{
	const char *path = getenv("SMALL_SHM_LIMIT_FILE");
	int file = path != NULL ? open(path, O_RDONLY) : -1;
	char text[32] = "";

	if (file < 0)
		return -1;
	if (read(file, text, sizeof(text) - 1) < 0)
		text[0] = '\0';
	close(file);
	return strtol(text, NULL, 10);
}

int
posix_fallocate(int descriptor, off_t offset, off_t length)
{
	int (*real)(int, off_t, off_t) =
		(int (*)(int, off_t, off_t)) dlsym(RTLD_NEXT, "posix_fallocate");
	long limit = read_limit();
	char link[64];
	char path[256] = "";

	(void) snprintf(link, sizeof(link), "/proc/self/fd/%d", descriptor);
	if (limit >= 0 && length > limit && readlink(link, path, sizeof(path) - 1) > 0 &&
		strncmp(path, "/dev/shm/", strlen("/dev/shm/")) == 0)
		return limit == 0 ? EACCES : ENOSPC;
	return real(descriptor, offset, length);
}
