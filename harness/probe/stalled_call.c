/*
 * stalled_call.c
 *	  A library for LD_PRELOAD that holds the prefetch worker in a system call, as
 *	  a dead slow disk would, until the worker is told to stop.
 *
 * STALLED_CALL names the function and the length that it is given, as in
 * "mincore 8192".  Each such call adds a line to the file STALLED_CALL_LOG, and
 * the first one stalls.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A worker's entry begins with its name. */
static int
is_prefetch_worker(void)
{
	const char *const *entry = dlsym(RTLD_DEFAULT, "MyBgworkerEntry");

	return entry != NULL && *entry != NULL && strcmp(*entry, "pg_upkeep prefetch") == 0;
}

static void
note_call(const char *function, long length)
{
	static int calls;
	const char *wanted = getenv("STALLED_CALL");
	const char *path = getenv("STALLED_CALL_LOG");
	char call[64];
	sigset_t blocked;
	sigset_t before;
	int log;

	(void) snprintf(call, sizeof(call), "%s %ld", function, length);
	if (wanted == NULL || path == NULL || strcmp(call, wanted) != 0 || !is_prefetch_worker())
		return;

	sigfillset(&blocked);
	sigprocmask(SIG_SETMASK, &blocked, &before);
	log = open(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
	if (log < 0 || dprintf(log, "%s\n", call) < 0)
		abort();
	close(log);
	sigdelset(&blocked, SIGTERM);
	sigdelset(&blocked, SIGQUIT);
	if (calls++ == 0)
		sigsuspend(&blocked);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

int
mincore(void *start, size_t length, unsigned char *resident)
{
	int (*real)(void *, size_t, unsigned char *) =
		(int (*)(void *, size_t, unsigned char *)) dlsym(RTLD_NEXT, "mincore");

	note_call("mincore", (long) length);
	return real(start, length, resident);
}

int
posix_fadvise(int descriptor, off_t offset, off_t length, int advice)
{
	int (*real)(int, off_t, off_t, int) =
		(int (*)(int, off_t, off_t, int)) dlsym(RTLD_NEXT, "posix_fadvise");

	note_call("posix_fadvise", length);
	return real(descriptor, offset, length, advice);
}
