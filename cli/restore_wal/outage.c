/*
 * outage.c
 *	  What a standby remembers of an archive that fails or hangs.
 *
 * A standby neither streams nor notices a promotion until we have answered, and it
 * makes several requests before either.  After a restart it makes one for each
 * segment that it already has.  If each request got all its retries and time, the
 * standby would wait out one outage many times.  So a request that fails leaves a
 * note for the next.
 *
 * The note never keeps us from asking for WAL that the server lacks.  It only cuts
 * the attempt short, and the first answer from the archive removes it.
 *
 * An attempt that is cut short can miss an archive that is only slow, and at a
 * promotion that would lose commits.  So a segment gets its full time when a
 * promotion is pending.  It also gets it when the standby comes back from
 * streaming, since it may have accepted a promotion there without our seeing it.
 * We recognize that return by the standby's request for a history file.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/file_perm.h"

#include "identity.h"
#include "outage.h"
#include "process.h"

/* Base backups and pg_rewind leave this directory's contents out. */
#define NOTE_PATH "pg_stat_tmp/pg_upkeep_archive_outage"
#define NOTE_VERSION 1

#define STANDBY_RETRIES 2

/* While the archive hangs, an attempt gets the timeout divided by this, up to a bound. */
#define BRIEF_DIVISOR 10
#define LONGEST_BRIEF_MS 10000

/*
 * A note of a hang expires after one timeout, or after this if that is longer.  An
 * archive that is only slow then gets its full time again.
 */
#define SHORTEST_HANG_MS 30000

typedef struct Note
{
	uint32 version;
	uint16 for_segments; /* an Outage */
	uint16 for_histories;
	uint64 identity;
	int64 written_at;
} Note;

bool
restore_must_go_on(const DataDirectory *cluster)
{
	return cluster->standby || cluster->promoting;
}

Patience
restore_outage_recall(const RestoreOptions *options, const DataDirectory *cluster)
{
	Patience patience = {.options = options, .cluster = cluster, .started_at = restore_now_ms()};
	Note note;
	int file;

	if (cluster->server.pid == 0 || !restore_must_go_on(cluster) ||
		(file = open(NOTE_PATH, O_RDONLY | O_CLOEXEC)) < 0)
		return patience;
	if (read(file, &note, sizeof(note)) == sizeof(note) && note.version == NOTE_VERSION &&
		note.identity == restore_identity(options, cluster))
	{
		Outage noted =
			restore_is_segment_name(options->file) ? note.for_segments : note.for_histories;
		bool recent =
			patience.started_at - note.written_at < Max(options->timeout_ms, SHORTEST_HANG_MS);

		patience.outage = recent ? noted : OUTAGE_FAILING;
	}
	close(file);
	return patience;
}

/* A failure to write is ignored, since without the note the next request is only slower. */
static void
write_note(const Patience *patience, Outage for_segments, Outage for_histories)
{
	Note note = {.version = NOTE_VERSION,
				 .for_segments = for_segments,
				 .for_histories = for_histories,
				 .identity = restore_identity(patience->options, patience->cluster),
				 .written_at = restore_now_ms()};
	int file = open(NOTE_PATH, O_WRONLY | O_CREAT | O_CLOEXEC, pg_file_create_mode);

	if (file < 0)
		return;
	if (write(file, &note, sizeof(note)) != sizeof(note))
		unlink(NOTE_PATH);
	close(file);
}

void
restore_outage_record(const Patience *patience, FetchOutcome outcome)
{
	const DataDirectory *cluster = patience->cluster;

	if (cluster->server.pid == 0)
		return;
	if (outcome == FETCH_DELIVERED || outcome == FETCH_ABSENT || cluster->promoting ||
		!restore_must_go_on(cluster))
		unlink(NOTE_PATH);
	else if (outcome != FETCH_TIMED_OUT)
		write_note(patience, OUTAGE_FAILING, OUTAGE_FAILING);
	else if (patience->outage != OUTAGE_HANGING)
		write_note(patience, OUTAGE_HANGING, OUTAGE_HANGING);
	/* A brief attempt does not show that the archive still hangs.  The next segment will. */
	else if (!restore_is_segment_name(patience->options->file))
		write_note(patience, OUTAGE_FAILING, OUTAGE_HANGING);
}

bool
restore_outage_spares_fetch(const Patience *patience)
{
	/* At the end of recovery we always try, so that the log shows a failing archive. */
	return patience->outage != OUTAGE_NONE && !patience->cluster->promoting &&
		   restore_server_has_whole(patience->options->file, patience->cluster);
}

bool
restore_extend_for_promotion(Patience *patience)
{
	if (!restore_is_segment_name(patience->options->file) ||
		!restore_promotion_requested(patience->cluster))
		return false;
	patience->outage = OUTAGE_FAILING;
	patience->started_at = restore_now_ms();
	return true;
}

/* All of a standby's waits for one file share one timeout. */
int
restore_time_limit(const Patience *patience)
{
	int timeout = patience->options->timeout_ms;
	int brief = Min(Max(timeout / BRIEF_DIVISOR, 1), LONGEST_BRIEF_MS);
	int64 left = timeout - (restore_now_ms() - patience->started_at);

	if (timeout == 0 || !restore_must_go_on(patience->cluster))
		return timeout;
	return patience->outage == OUTAGE_HANGING ? brief : (int) Max(left, brief);
}

int
restore_retry_limit(const Patience *patience)
{
	if (!restore_must_go_on(patience->cluster))
		return patience->options->retries;
	return patience->outage != OUTAGE_NONE ? 0 : Min(patience->options->retries, STANDBY_RETRIES);
}
