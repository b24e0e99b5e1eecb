/*
 * direct.c
 *	  The attempts that are made while the server waits.
 *
 * One attempt cannot tell a segment that is incomplete in the archive from one
 * whose transfer broke off.  Several can: a transfer breaks off at another place
 * each time, while a file stays as it is, or grows.
 */
#include "postgres_fe.h"

#include "access/xlog_internal.h"
#include "common/logging.h"

#include "archive_end.h"
#include "direct.h"
#include "process.h"

#define FIRST_RETRY_DELAY_MS 200
#define LONGEST_RETRY_DELAY_MS 10000

/* What the attempts so far have shown. */
typedef struct Attempts
{
	int count;
	int timeouts;
	bool had_full_time; /* one was given most of the timeout */
	int incomplete;
	int64 longest; /* delivery of the right segment */
	int growths;   /* deliveries that were longer than all before */
} Attempts;

/* Whether the file is short or the command failed, so that the transfer may have broken off. */
static bool
is_cut_off(const Fetch *fetch)
{
	return fetch->exit_code != 0 || fetch->file.length < fetch->file.segment_size;
}

/* Whether this caller may be given an incomplete segment at all. */
static bool
could_be_the_end(const DataDirectory *cluster, const Fetch *fetch)
{
	/* pg_rewind asks only for segments that it knows to have been written. */
	if (!cluster->called_by_server)
		return !is_cut_off(fetch) && fetch->file.soundness != FILE_UNUSED;

	/*
	 * A standby takes a short file for one that is being copied into the archive,
	 * and asks again.  Under archive_mode = always it would archive our padding.
	 */
	if (cluster->standby && fetch->exit_code == 0 && is_cut_off(fetch))
		return restore_promotion_requested(cluster);
	return true;
}

/* Whether the attempts agree that the file is incomplete in the archive itself. */
static bool
is_confirmed(const DataDirectory *cluster, const Attempts *earlier, const Fetch *fetch, bool last)
{
	if (!is_cut_off(fetch))
		return earlier->incomplete > 0 || last;
	if (fetch->file.length == earlier->longest)
		return true;

	/* A standby will ask again, and can wait for a growing file to be finished. */
	if (cluster->standby && !restore_promotion_requested(cluster))
		return false;
	return last && earlier->count >= 2 && earlier->growths == earlier->count &&
		   fetch->file.length > earlier->longest;
}

static void
count_attempt(Attempts *attempts, const Fetch *fetch)
{
	attempts->count++;
	attempts->timeouts += fetch->outcome == FETCH_TIMED_OUT;
	attempts->incomplete += fetch->outcome == FETCH_INCOMPLETE;
	if (fetch->file.right_segment && fetch->file.length > attempts->longest)
	{
		attempts->longest = fetch->file.length;
		attempts->growths++;
	}
}

/* Makes one attempt, and says whether it is to be the last if it has failed. */
static Fetch
attempt(const Patience *patience, Attempts *attempts, bool *last)
{
	const RestoreOptions *options = patience->options;
	const DataDirectory *cluster = patience->cluster;
	int limit = restore_time_limit(patience);
	Fetch fetch = restore_fetch(options, cluster, options->file, options->path, limit);
	Attempts earlier = *attempts;

	count_attempt(attempts, &fetch);
	attempts->had_full_time |= limit > options->timeout_ms / 2;
	*last = attempts->count > restore_retry_limit(patience) ||
			(attempts->timeouts > 1 && restore_must_go_on(cluster));

	if (fetch.outcome == FETCH_TIMED_OUT && patience->outage == OUTAGE_HANGING)
		snprintf(fetch.reason, sizeof(fetch.reason),
				 "the archive still hangs: the command did not finish in %g s", limit / 1000.0);
	else if (fetch.outcome == FETCH_ABSENT && attempts->longest > 0)
	{
		fetch.outcome = FETCH_FAILED;
		snprintf(fetch.reason, sizeof(fetch.reason),
				 "the command exited with code %d, but had delivered a part of the file before",
				 fetch.exit_code);
	}
	else if (fetch.outcome == FETCH_INCOMPLETE)
	{
		if (!could_be_the_end(cluster, &fetch))
			fetch.outcome = FETCH_FAILED;
		else if (is_confirmed(cluster, &earlier, &fetch, *last))
			restore_judge_incomplete(patience, &fetch);
		else
		{
			/*
			 * We need two deliveries to compare, so there is a second attempt even
			 * without retries.
			 */
			fetch.outcome = FETCH_FAILED;
			*last = *last && attempts->count > 1;
		}
	}
	Assert(fetch.outcome != FETCH_INCOMPLETE);
	return fetch;
}

/*
 * On a nearly full disk, the command may fail because the spool takes the room, and
 * exit with the code that means "absent".  The spool may have freed that room by
 * the time we look, so any nearly full disk is suspect.  This matters only where
 * "absent" ends recovery, as a standby will ask again.
 */
static bool
spool_may_have_crowded_out(const SpoolLink *spool)
{
	const DataDirectory *cluster = spool->cluster;

	return spool->wanted && (!cluster->standby || restore_promotion_requested(cluster)) &&
		   restore_free_space(XLOGDIR) <
			   spool->options->spool_bytes + 2 * (uint64) cluster->segment_size;
}

Fetch
restore_fetch_directly(SpoolLink *spool, Patience *patience)
{
	Attempts attempts = {0};

	for (int delay = FIRST_RETRY_DELAY_MS;; delay = Min(delay * 2, LONGEST_RETRY_DELAY_MS))
	{
		bool last;
		Fetch fetch = attempt(patience, &attempts, &last);

		if (fetch.outcome == FETCH_ABSENT && attempts.incomplete == 0 &&
			spool_may_have_crowded_out(spool))
		{
			restore_fetch_discard(&fetch);
			restore_spool_discard(spool);
			fetch = attempt(patience, &attempts, &last);
		}
		if (fetch.outcome == FETCH_TIMED_OUT && !attempts.had_full_time &&
			restore_extend_for_promotion(patience))
		{
			restore_fetch_discard(&fetch);
			fetch = attempt(patience, &attempts, &last);
			attempts.had_full_time = true;
		}
		if (last || fetch.outcome == FETCH_DELIVERED || fetch.outcome == FETCH_ABSENT ||
			fetch.outcome == FETCH_STOPPED)
			return fetch;

		restore_fetch_discard(&fetch);
		pg_log_warning("could not fetch \"%s\", trying again: %s", patience->options->file,
					   fetch.reason);
		if (fetch.disk_full)
			restore_spool_discard(spool);
		restore_sleep(delay);
	}
}
