/*
 * writes.h
 *	  Follows whether the server accepts writes, and announces each change.
 */
#ifndef UPKEEP_RESCUE_WRITES_H
#define UPKEEP_RESCUE_WRITES_H

#include "rescue/situation.h"

typedef struct WriteWatch
{
	const Situation *situation;
	double started_at; /* of the rescue */
	bool are_refused;
} WriteWatch;

extern WriteWatch begin_write_watch(const Situation *situation, double started_at);

/* This may run amid the jobs, so it never exits and keeps no scratch memory. */
extern void watch_for_writes(WriteWatch *watch);

/* Makes the server work out its limits again from pg_database. */
extern void refresh_limits(const Server *server);

#endif
