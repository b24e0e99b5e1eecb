/*
 * slow_flush.c
 *	  A library for LD_PRELOAD that adds SLOW_FLUSH_MICROSECONDS to every fsync
 *	  and fdatasync, to stand for a slower disk.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

typedef int (*FlushFunction)(int);

static FlushFunction real_fsync;
static FlushFunction real_fdatasync;
static long microseconds;

__attribute__((constructor)) static void
start(void)
{
	const char *setting = getenv("SLOW_FLUSH_MICROSECONDS");

	microseconds = setting != NULL ? strtol(setting, NULL, 10) : 0;
	real_fsync = (FlushFunction) dlsym(RTLD_NEXT, "fsync");
	real_fdatasync = (FlushFunction) dlsym(RTLD_NEXT, "fdatasync");
}

static int
flush_slowly(FlushFunction flush, int descriptor)
{
	struct timespec left = {microseconds / 1000000, microseconds % 1000000 * 1000};

	while (microseconds > 0 && nanosleep(&left, &left) != 0 && errno == EINTR)
		continue;
	return flush(descriptor);
}

int
fsync(int descriptor)
{
	return flush_slowly(real_fsync, descriptor);
}

int
fdatasync(int descriptor)
{
	return flush_slowly(real_fdatasync, descriptor);
}
