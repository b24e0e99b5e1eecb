/*
 * prefetch.h
 *	  What the prefetcher needs that differs between versions and systems.
 */
#ifndef UPKEEP_PREFETCH_COMPAT_H
#define UPKEEP_PREFETCH_COMPAT_H

#include <fcntl.h>

#include "miscadmin.h"
#include "utils/guc.h"

#ifdef USE_POSIX_FADVISE
#define CAN_ADVISE_KERNEL true
#define advise_kernel(file, offset, length, advice)                                                \
	((void) posix_fadvise(file, offset, length, POSIX_FADV_##advice))
#else
#define CAN_ADVISE_KERNEL false
#define advise_kernel(file, offset, length, advice) ((void) 0)
#endif

/* Passes the arguments of a signal handler, which declares them as SIGNAL_ARGS, on to another. */
#if PG_VERSION_NUM >= 190000
#define COMPAT_SIGNAL_ARGUMENTS postgres_signal_arg, pg_siginfo
#else
#define COMPAT_SIGNAL_ARGUMENTS postgres_signal_arg
#endif

/* The least severe level of message that the startup process writes to the log. */
static inline int
compat_startup_log_level(void)
{
#if PG_VERSION_NUM >= 190000
	return log_min_messages[B_STARTUP];
#else
	return log_min_messages;
#endif
}

#endif
