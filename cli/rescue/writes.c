/*
 * writes.c
 *	  Follows whether the server accepts writes, and announces each change.
 */
#include "postgres_fe.h"

#include "base/display.h"
#include "base/layout.h"
#include "base/scratch.h"
#include "base/units.h"
#include "client/query.h"
#include "rescue/writes.h"
#include "run/task.h"

WriteWatch
begin_write_watch(const Situation *situation, double started_at)
{
	return (WriteWatch){situation, started_at, are_writes_refused(&situation->ages)};
}

/*
 * The server keeps its limits in memory.  They lag behind pg_database for a moment
 * when autovacuum moves an age, and until the next VACUUM when the oldest database
 * is dropped.  If autovacuum is off and an age is too high, this statement also
 * makes the server start a worker.
 */
void
refresh_limits(const Server *server)
{
	const char *error;

	run_statement(server, server->connection, horizon_statement(server), &error);
}

void
watch_for_writes(WriteWatch *watch)
{
	const Server *server = watch->situation->server;
	const Ages *before = &watch->situation->ages;
	const char *error;
	Ages ages;

	if (!try_read_ages(server, &ages, &error))
		return;
	if (!watch->are_refused)
	{
		/* Applications can use up the room sooner than the next round makes more. */
		watch->are_refused = are_writes_refused(&ages);
		if (watch->are_refused)
			say(emphasized(format("Writes are refused now: the server has run out of %s.",
								  exhausted_resource(&ages))));
		return;
	}
	if (are_members_exhausted(before))
	{
		Omissions ignored = {0};

		/* Member space can only have been freed if the oldest multixact has moved. */
		if (ages.mxid_age >= before->mxid_age && ages.mxid_age > 0)
			return;
		read_members(server, &ages, &ignored);
		if (ages.members == UNKNOWN)
			return;
	}
	if (are_writes_refused(&ages))
		return;

	refresh_limits(server);
	watch->are_refused = false;
	say(emphasized(format("Writes are back after %s, with room for %s transactions.",
						  format_duration(clock_seconds() - watch->started_at),
						  format_count(STOP_AGE - ages.xid_age))));
}
