/*
 * spool.c
 *	  The spool's directory, and the conversation with the fetcher that owns it.
 *
 * No header tells a segment from its namesake in another restore's history, so
 * a file is never trusted for being there.  It is taken only on the word of a
 * live fetcher, which emptied the spool when it began, and which serves one run
 * of the server with one command line.
 *
 * The spool holds only regular files, so the server's tools can deal with one
 * that a killed fetcher has left.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file_perm.h"
#include "common/logging.h"

#include "channel.h"
#include "identity.h"
#include "process.h"
#include "spool.h"
#include "spool_layout.h"
#include "validate.h"

/* Beyond a command's timeout, the fetcher may need this long to end the command and answer. */
#define ANSWER_MARGIN_MS 5000

static void
disconnect(SpoolLink *link)
{
	if (link->socket >= 0)
		close(link->socket);
	link->socket = -1;
}

SpoolLink
restore_spool_connect(const RestoreOptions *options, const DataDirectory *cluster)
{
	SpoolLink link = {.options = options, .cluster = cluster, .socket = -1};

	/* Other callers, such as pg_rewind, do not read forwards. */
	link.wanted = cluster->server.pid != 0 && cluster->signal_file != NULL && options->jobs > 0 &&
				  restore_is_segment_name(options->file);
	if (link.wanted)
		link.socket = restore_channel_connect();
	return link;
}

static bool
send_request(SpoolLink *link, SpoolRequestKind kind)
{
	SpoolRequest request = {.identity = restore_identity(link->options, link->cluster),
							.kind = kind};
	const char *command = link->options->command;
	struct iovec parts[] = {{&request, sizeof(request)},
							{unconstify(char *, command), strlen(command)}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = lengthof(parts)};

	strlcpy(request.name, link->options->file, sizeof(request.name));
	if (link->socket >= 0 && sendmsg(link->socket, &message, MSG_NOSIGNAL) !=
								 (ssize_t) (parts[0].iov_len + parts[1].iov_len))
		disconnect(link);
	return link->socket >= 0;
}

/* Returns the fetcher's answer.  Silence or a closed connection counts as no, and ends the link. */
static bool
receive_answer(SpoolLink *link, int limit_ms)
{
	int64 deadline = restore_deadline(limit_ms + Min(limit_ms / 2, ANSWER_MARGIN_MS));
	char answer;

	while (!restore_stop_requested() && restore_now_ms() < deadline)
	{
		if (!restore_wait(link->socket, deadline))
			continue;
		if (read(link->socket, &answer, 1) == 1)
			return answer != 0;
		break;
	}
	disconnect(link);
	return false;
}

/* Moves the requested segment from the spool to its destination, if it is there. */
bool
restore_spool_take(SpoolLink *link, int limit_ms)
{
	const char *name = link->options->file;
	char path[MAXPGPATH];

	if (!send_request(link, SPOOL_WANT) || !receive_answer(link, limit_ms))
		return false;
	join_path_components(path, SPOOL_DIRECTORY, name);
	return restore_validate_identity(path, name, link->cluster).soundness == FILE_SOUND &&
		   rename(path, link->options->path) == 0;
}

/* Returns false if there is no fetcher to tell. */
bool
restore_spool_report_served(SpoolLink *link)
{
	return send_request(link, SPOOL_SERVED);
}

/* Gives the spool's disk space back, and does without it for this request. */
void
restore_spool_discard(SpoolLink *link)
{
	if (!link->cluster->called_by_server)
		return;
	if (link->socket < 0)
		link->socket = restore_channel_connect();
	if (send_request(link, SPOOL_QUIT))
		receive_answer(link, ANSWER_MARGIN_MS);
	restore_spool_remove_if_abandoned();
	disconnect(link);
	link->wanted = false;
}

static bool
complain(void)
{
	pg_log_warning("not fetching ahead: could not set up directory \"%s\": %m", SPOOL_DIRECTORY);
	return false;
}

/*
 * The lock passes to the fetcher and its jobs, and is free when the last of
 * them has gone.  Nobody waits for it: the next request tries again.  Returns
 * its descriptor, or -1 with EWOULDBLOCK if the spool is another's.
 */
static int
lock_directory(void)
{
	int lock = open(SPOOL_DIRECTORY, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat locked;
	struct stat named;
	int cause = EWOULDBLOCK;

	if (lock < 0)
		return -1;
	if (flock(lock, LOCK_EX | LOCK_NB) != 0)
		cause = errno;
	/* The previous owner may have removed the directory since we opened it. */
	else if (fstat(lock, &locked) == 0 && lstat(SPOOL_DIRECTORY, &named) == 0 &&
			 locked.st_ino == named.st_ino)
		return lock;
	close(lock);
	errno = cause;
	return -1;
}

/* Makes an empty spool with the permissions of the data directory, and a socket to listen on. */
bool
restore_spool_create(SpoolOwnership *ownership)
{
	if (mkdir(SPOOL_DIRECTORY, pg_dir_create_mode) != 0 && errno != EEXIST)
		return complain();
	if ((ownership->lock = lock_directory()) < 0)
		return errno != EWOULDBLOCK && complain();

	/* rmtree prints its own warnings. */
	if (fchmod(ownership->lock, pg_dir_create_mode) != 0)
		complain();
	else if (rmtree(SPOOL_DIRECTORY, false))
	{
		if ((ownership->listener = restore_channel_listen()) >= 0)
			return true;
		complain();
	}
	rmdir(SPOOL_DIRECTORY);
	close(ownership->lock);
	return false;
}

/* The caller must hold the spool's lock.  Returns false if the directory is still there. */
bool
restore_spool_remove(void)
{
	return rmtree(SPOOL_DIRECTORY, true) || access(SPOOL_DIRECTORY, F_OK) != 0;
}

void
restore_spool_remove_if_abandoned(void)
{
	int lock = lock_directory();

	if (lock < 0)
		return;
	restore_spool_remove();
	close(lock);
}
