/*
 * restore_wal.c
 *	  The restore-wal command: answers one request for an archived file.
 *
 * The server takes an exit code from 1 to 125 for "the archive has no such
 * file", and may end recovery on it.  So only a fresh run of the user's command
 * can lead to that answer.  The spool can only say "here it is": whatever goes
 * wrong there, the file is fetched directly.
 *
 *	options.c		the command line
 *	data_directory.c  what the cluster's files say about it
 *	fetch.c			one attempt at one file, and the verdict on it
 *	process.c		signals, waiting, and running a shell command
 *	validate.c		whether a file is the one that was asked for
 *	spool.c			the spool's directory, and the way to its fetcher
 *	fetcher.c		the background process that fills the spool
 *	window.c		which segments that process fetches and keeps
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "access/xlog_internal.h"
#include "common/logging.h"

#include "commands.h"
#include "data_directory.h"
#include "fetch.h"
#include "fetcher.h"
#include "options.h"
#include "process.h"
#include "spool.h"

#define FIRST_RETRY_DELAY_MS 200
#define LONGEST_RETRY_DELAY_MS 10000

/* A standby neither streams nor notices a promotion until we have answered. */
#define STANDBY_RETRIES 2

/*
 * Only the newest segment can be unfinished.  Any other is damaged, and the
 * server would end recovery in it.  A wrong file in the next one's place is no
 * objection: a copy of pg_wal has recycled segments there.
 */
static void
require_end_of_archive(const RestoreOptions *options, const DataDirectory *cluster,
					   FetchResult *result)
{
	char name[MAXFNAMELEN];
	char path[MAXPGPATH];
	TimeLineID timeline;
	XLogSegNo number;
	FetchResult next;

	XLogFromFileName(options->file, &timeline, &number, (int) result->segment_size);
	XLogFileName(name, timeline, number + 1, (int) result->segment_size);
	snprintf(path, sizeof(path), "%s.next", options->path);
	next = restore_fetch(options, cluster, name, path, FETCH_ACCEPT_UNFINISHED);
	unlink(path);
	if (next.outcome == FETCH_ABSENT || next.wrong_file)
		return;

	unlink(options->path);
	result->outcome = next.outcome == FETCH_STOPPED ? FETCH_STOPPED : FETCH_FAILED;
	strlcat(result->reason,
			next.outcome == FETCH_PUBLISHED ? ", but the archive has the next segment" :
											  ", and the archive may have the next segment",
			sizeof(result->reason));
}

static FetchResult
fetch_with_retries(const RestoreOptions *options, const DataDirectory *cluster, SpoolLink *spool)
{
	int retries = cluster->standby || cluster->promoting ? Min(options->retries, STANDBY_RETRIES) :
														   options->retries;
	int delay = FIRST_RETRY_DELAY_MS;
	bool accept_unfinished = false;

	for (int attempt = 0;; attempt++)
	{
		bool last = attempt >= retries;
		FetchResult result = restore_fetch(options, cluster, options->file, options->path,
										   accept_unfinished || last ? FETCH_ACCEPT_UNFINISHED : 0);

		if (result.outcome == FETCH_PUBLISHED && result.unfinished)
			require_end_of_archive(options, cluster, &result);
		if (result.outcome != FETCH_FAILED || last)
			return result;

		pg_log_warning("could not fetch \"%s\", trying again: %s", options->file, result.reason);
		accept_unfinished |= result.unfinished;
		if (result.disk_full)
			restore_spool_discard(spool);
		restore_sleep(delay);
		delay = Min(delay * 2, LONGEST_RETRY_DELAY_MS);
	}
}

static int
give_up(const RestoreOptions *options, const DataDirectory *cluster, const FetchResult *result)
{
	if (cluster->promoting || (cluster->standby && !result->not_started))
	{
		pg_log_warning("could not fetch \"%s\": %s", options->file, result->reason);
		if (cluster->promoting)
			pg_log_warning_detail(
				"Recovery has already ended, so the server is told to use its own copy.");
		else
			pg_log_warning_detail(
				"The standby is told that the file is absent, so that it can stream or be promoted.");
		return RESTORE_EXIT_ABSENT;
	}
	pg_log_error("could not fetch \"%s\": %s", options->file, result->reason);
	pg_log_error_detail("The archive may hold more WAL, so this is not reported as its end.");
	pg_log_error_hint(
		"Remove the cause and start again. If this is how the command reports a missing file, list its exit code in --absent-exit-codes.");
	return RESTORE_EXIT_FATAL;
}

/*
 * A point-in-time recovery is sure to want what follows, so that is fetched
 * beside its first segment.  A standby mostly asks for what does not exist yet.
 */
static void
start_fetcher_early(const RestoreOptions *options, const DataDirectory *cluster, SpoolLink *spool)
{
	if (!spool->wanted || spool->socket >= 0 || cluster->standby || cluster->segment_size == 0)
		return;
	restore_fetcher_start(options, cluster, cluster->segment_size);
	*spool = restore_spool_connect(options, cluster);
	spool->wanted = spool->socket >= 0;
}

static int
answer(const RestoreOptions *options, const DataDirectory *cluster)
{
	SpoolLink spool = restore_spool_connect(options, cluster);
	FetchResult result;

	if (restore_spool_take(&spool))
	{
		pg_log_debug("took \"%s\" from the spool", options->file);
		restore_spool_report_served(&spool);
		return 0;
	}

	start_fetcher_early(options, cluster, &spool);
	result = fetch_with_retries(options, cluster, &spool);
	if (result.outcome == FETCH_STOPPED)
		restore_exit_on_signal();
	if (result.outcome == FETCH_FAILED)
		return give_up(options, cluster, &result);
	if (result.outcome == FETCH_ABSENT)
	{
		pg_log_debug("the archive does not have \"%s\"", options->file);
		return RESTORE_EXIT_ABSENT;
	}

	pg_log_debug("fetched \"%s\" directly", options->file);
	if (result.unfinished)
		pg_log_warning("restored \"%s\" although %s", options->file, result.reason);
	if (!restore_spool_report_served(&spool) && spool.wanted)
		restore_fetcher_start(options, cluster, result.segment_size);
	return 0;
}

int
restore_wal_main(int argc, char **argv)
{
	RestoreOptions options;
	DataDirectory cluster;

	restore_guard_exit(RESTORE_EXIT_FATAL);
	restore_parse_options(argc, argv, &options);
	restore_catch_signals();
	restore_read_data_directory(options.path, &cluster);
	restore_exit(answer(&options, &cluster));
}
