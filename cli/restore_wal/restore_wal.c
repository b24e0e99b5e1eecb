/*
 * restore_wal.c
 *	  The restore-wal command: answers one request for an archived file.
 *
 * The server takes an exit code from 1 to 125 for "the archive has no such
 * file", and may end recovery on it.  So only a fresh run of the user's command
 * can lead to that answer, unless the server has a whole copy of the file to turn
 * to.  The spool can only say "here it is": whatever goes wrong there, the file is
 * fetched directly.
 *
 *	options.c		the command line
 *	data_directory.c  what the cluster's files say about it
 *	direct.c		the attempts that are made while the server waits
 *	outage.c		what a standby remembers of an archive that fails or hangs
 *	archive_end.c	whether an incomplete segment is where the archive ends
 *	fetch.c			one attempt at one file, and the verdict on it
 *	process.c		signals, waiting, and running a shell command
 *	validate.c		whether a file is the one that was asked for
 *	identity.c		whether two requests belong together
 *	leftovers.c		what a killed run has left
 *	spool.c			the spool's directory, and the conversation with its fetcher
 *	channel.c		the socket for that
 *	fetcher.c		the background process that fills the spool
 *	window.c		which segments that process fetches and keeps
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "data_directory.h"
#include "direct.h"
#include "fetcher.h"
#include "leftovers.h"
#include "options.h"
#include "outage.h"
#include "process.h"
#include "restore_wal.h"
#include "spool.h"

/* Returns why the server may be told "absent" after a failure, or NULL if it must stop. */
static const char *
reason_to_go_on(const RestoreOptions *options, const DataDirectory *cluster, const Fetch *fetch)
{
	if (cluster->promoting)
		return "Recovery has already ended, so the server is told to use its own copy.";
	if (fetch->outcome == FETCH_NOT_STARTED)
		return NULL;
	if (cluster->standby)
		return "The standby is told that the file is absent, so that it can stream or be promoted.";
	if (restore_server_has_whole(options->file, cluster))
		return "The server has a whole copy in pg_wal, and is told to use that.";
	return NULL;
}

static int
give_up(const RestoreOptions *options, const DataDirectory *cluster, SpoolLink *spool,
		const Fetch *fetch)
{
	const char *reason = reason_to_go_on(options, cluster, fetch);

	if (reason != NULL)
	{
		pg_log_warning("could not fetch \"%s\": %s", options->file, fetch->reason);
		pg_log_warning_detail("%s", reason);
		return RESTORE_EXIT_ABSENT;
	}
	pg_log_error("could not fetch \"%s\": %s", options->file, fetch->reason);
	pg_log_error_detail("The archive may hold more WAL, so this is not reported as its end.");
	pg_log_error_hint("Remove the cause and start again.%s%s", fetch->hint ? " " : "",
					  fetch->hint ? fetch->hint : "");
	restore_spool_discard(spool);
	return RESTORE_EXIT_FATAL;
}

/*
 * A point-in-time recovery is sure to want the following segments, so the fetcher
 * starts before the first has arrived.  A standby mostly asks for segments that do
 * not exist yet.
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
answer_directly(const RestoreOptions *options, const DataDirectory *cluster, SpoolLink *spool,
				Patience *patience)
{
	Fetch fetch = restore_fetch_directly(spool, patience);

	if (fetch.outcome != FETCH_DELIVERED)
		restore_fetch_discard(&fetch);
	if (fetch.outcome == FETCH_STOPPED)
		restore_exit_on_signal();
	restore_outage_record(patience, fetch.outcome);
	if (fetch.outcome == FETCH_ABSENT)
	{
		pg_log_debug("the archive does not have \"%s\"", options->file);
		return RESTORE_EXIT_ABSENT;
	}
	if (fetch.outcome != FETCH_DELIVERED)
		return give_up(options, cluster, spool, &fetch);

	restore_fetch_publish(&fetch, options->path);
	pg_log_debug("fetched \"%s\" directly", options->file);
	if (fetch.file.soundness != FILE_SOUND)
		pg_log_warning("restored \"%s\" although %s", options->file, fetch.reason);
	else if (!restore_spool_report_served(spool) && spool->wanted)
		restore_fetcher_start(options, cluster, fetch.file.segment_size);
	return 0;
}

static int
answer(const RestoreOptions *options, const DataDirectory *cluster)
{
	Patience patience = restore_outage_recall(options, cluster);
	SpoolLink spool = restore_spool_connect(options, cluster);

	if (restore_outage_spares_fetch(&patience))
	{
		pg_log_debug("the archive has been failing, and the server has its own \"%s\"",
					 options->file);
		return RESTORE_EXIT_ABSENT;
	}
	if (restore_spool_take(&spool, restore_time_limit(&patience)))
	{
		pg_log_debug("took \"%s\" from the spool", options->file);
		restore_spool_report_served(&spool);
		restore_outage_record(&patience, FETCH_DELIVERED);
		return 0;
	}

	if (restore_stop_requested())
		restore_exit_on_signal();

	/* This is the server's last request. */
	if (cluster->promoting)
		restore_spool_discard(&spool);
	restore_remove_leftovers(options, cluster);
	start_fetcher_early(options, cluster, &spool);
	return answer_directly(options, cluster, &spool, &patience);
}

int
restore_wal_main(int argc, char **argv)
{
	RestoreOptions options;
	DataDirectory cluster;

	restore_guard_exit(RESTORE_EXIT_FATAL);
	restore_parse_options(argc, argv, &options);
	restore_catch_signals();
	restore_log_waits_for(options.file);
	restore_read_data_directory(options.file, options.path, &cluster);
	restore_exit(answer(&options, &cluster));
}
