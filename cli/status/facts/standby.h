/*
 * standby.h
 *	  What is read of a standby's replay.  WAL positions are in bytes.
 */
#ifndef UPKEEP_STATUS_FACTS_STANDBY_H
#define UPKEEP_STATUS_FACTS_STANDBY_H

/* One look at replay.  Any number may be UNKNOWN. */
typedef struct ReplayLook
{
	double at; /* by the server's clock */
	int64 received;
	int64 replayed;
	bool is_paused;
	double commit_age; /* of the last commit replayed, or else the server's uptime */
	bool has_receiver;

	/* An unprivileged role sees none of these. */
	const char *receiver_status;
	bool follows_primary; /* its connection string accepts no standby */
	int64 upstream_end;
	double silent_seconds; /* since the upstream server's last message */
	double quiet_seconds;  /* since it last had new WAL */
} ReplayLook;

typedef struct Standby
{
	ReplayLook first;
	ReplayLook last;
	int64 downstream_count; /* the standbys that stream from this one */

	/* These are UNKNOWN if our role may not read them. */
	int64 timeline;
	int64 newest_timeline; /* for which pg_wal has a history file */
	double
		commit_past_checkpoint; /* seconds from the last restartpoint's start to the last commit */

	/* These are from pg_upkeep's prefetcher.  The state is NULL if no database has its view. */
	const char *prefetch_state;
	int64 distance_bytes;
	int64 blocks_seen;
	int64 blocks_requested;
	int64 reads_issued;
} Standby;

#endif
