/*
 * foreground.h
 *	  Looks at what other sessions are doing, and at which other vacuums are paced.
 */
#ifndef UPKEEP_FOREGROUND_H
#define UPKEEP_FOREGROUND_H

#include <time.h>

#include "throttle/pace.h"

/* The upper byte of a wait event is its class. */
#define WAIT_CLASS_MASK 0xFF000000

#define MAX_WATCHED_SESSIONS 32
#define MAX_KNOWN_VACUUMS 64

/* All times are microseconds of the monotonic clock. */
typedef struct WatchedSession
{
	pid_t pid;
	clockid_t clock;
	int64 busy_at;
	int64 processor_nanoseconds;
} WatchedSession;

typedef struct KnownVacuum
{
	pid_t pid; /* of its leader */
	int64 seen_at;
	int64 paused_at;
} KnownVacuum;

/* What one look leaves for the next, which another process may take.  It begins as zeroes. */
typedef struct Foreground
{
	int64 looked_at;
	int64 used_disk_at;
	uint64 commits;
	int session_count;
	int vacuum_count;
	WatchedSession sessions[MAX_WATCHED_SESSIONS];
	KnownVacuum vacuums[MAX_KNOWN_VACUUMS];
} Foreground;

/* The wait event of a paced vacuum's pause.  A process must call this before its first look. */
extern uint32 foreground_pause_event(void);

/* Describes the time since the last look.  Safe in a signal handler. */
extern PaceInterval foreground_look(Foreground *foreground, int64 now);

/* Whether a session has lately been seen to wait for the disk. */
extern bool foreground_uses_disk(const volatile Foreground *foreground);

/* The vacuums that have paused lately, including ours. */
extern int foreground_paced_vacuums(const Foreground *foreground);

#endif
