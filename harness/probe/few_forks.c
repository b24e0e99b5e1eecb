/*
 * few_forks.c
 *	  A library for LD_PRELOAD that fails every second fork, while the file that
 *	  FEW_FORKS_FILE names exists.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

pid_t
fork(void)
{
	static int attempts;
	pid_t (*real)(void) = (pid_t (*)(void)) dlsym(RTLD_NEXT, "fork");
	const char *path = getenv("FEW_FORKS_FILE");

	if (path != NULL && access(path, F_OK) == 0 && attempts++ % 2 == 0)
	{
		errno = EAGAIN;
		return -1;
	}
	return real();
}
