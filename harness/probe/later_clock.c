/*
 * later_clock.c
 *	  A library for LD_PRELOAD that sets the server's clock ahead, by as many seconds
 *	  as the file that LATER_CLOCK_FILE names has bytes.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>

int
gettimeofday(struct timeval *restrict time, void *restrict zone)
{
	const char *path = getenv("LATER_CLOCK_FILE");
	int saved_errno = errno;
	struct timespec now;
	struct stat file;

	clock_gettime(CLOCK_REALTIME, &now);
	time->tv_sec = now.tv_sec + (path != NULL && stat(path, &file) == 0 ? file.st_size : 0);
	time->tv_usec = now.tv_nsec / 1000;
	errno = saved_errno;
	return 0;
}
