/*
 * spool.c
 *	  The spool's directory, and the conversation with the fetcher that owns it.
 *
 * No header tells a segment from its namesake in another restore's history, so
 * a file is never trusted for being there.  It is taken only on the word of a
 * live fetcher, which emptied the spool when it began, and which serves one run
 * of the server with one command line.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/hashfn.h"
#include "common/logging.h"

#include "process.h"
#include "spool.h"
#include "spool_layout.h"
#include "validate.h"

/* What the fetcher may need beyond a command's timeout, to end it and to answer. */
#define ANSWER_MARGIN_SECONDS 5

static const struct sockaddr_un fetcher_address = {.sun_family = AF_UNIX,
												   .sun_path = SPOOL_DIRECTORY "/fetcher"};

uint64
restore_spool_identity(const RestoreOptions *options, const DataDirectory *cluster)
{
	int64 numbers[] = {cluster->server.pid, cluster->server.start_time, options->jobs,
					   options->spool_megabytes, options->timeout_seconds};
	uint64 seed = hash_bytes_extended((const unsigned char *) numbers, sizeof(numbers), 0);

	return hash_bytes_extended((const unsigned char *) options->command,
							   (int) strlen(options->command), seed);
}

static int
open_socket(void)
{
	int descriptor = socket(AF_UNIX, SOCK_STREAM, 0);

	if (descriptor >= 0 &&
		(fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0 || !pg_set_noblock(descriptor)))
		pg_fatal("could not set up socket: %m");
	return descriptor;
}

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
	link.wanted =
		cluster->server.pid != 0 && options->jobs > 0 && restore_is_segment_name(options->file);
	if (link.wanted)
		link.socket = open_socket();
	if (link.socket >= 0 && connect(link.socket, (const struct sockaddr *) &fetcher_address,
									sizeof(fetcher_address)) != 0)
		disconnect(&link);
	return link;
}

static bool
send_request(SpoolLink *link, SpoolRequestKind kind)
{
	SpoolRequest request = {.identity = restore_spool_identity(link->options, link->cluster),
							.kind = kind};

	strlcpy(request.name, link->options->file, sizeof(request.name));
	if (link->socket >= 0 &&
		send(link->socket, &request, sizeof(request), MSG_NOSIGNAL) != sizeof(request))
		disconnect(link);
	return link->socket >= 0;
}

/* The fetcher's answer.  Silence or a closed connection is a no, and ends the link. */
static bool
receive_answer(SpoolLink *link)
{
	int timeout = link->options->timeout_seconds;
	int64 deadline = timeout > 0 ?
						 restore_now_ms() + (int64) (timeout + ANSWER_MARGIN_SECONDS) * 1000 :
						 RESTORE_NO_DEADLINE;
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
restore_spool_take(SpoolLink *link)
{
	const char *name = link->options->file;
	char path[MAXPGPATH];

	if (!send_request(link, SPOOL_WANT) || !receive_answer(link))
		return false;
	join_path_components(path, SPOOL_DIRECTORY, name);
	return restore_validate_identity(path, name, link->cluster).soundness == FILE_SOUND &&
		   rename(path, link->options->path) == 0;
}

/* False if there is no fetcher to hear it. */
bool
restore_spool_report_served(SpoolLink *link)
{
	return send_request(link, SPOOL_SERVED);
}

/* Gives the spool's disk space back, and does without it for this request. */
void
restore_spool_discard(SpoolLink *link)
{
	SpoolOwnership ownership;

	if (send_request(link, SPOOL_QUIT))
		receive_answer(link);
	else if (link->wanted && access(SPOOL_DIRECTORY, F_OK) == 0 && restore_spool_create(&ownership))
	{
		/* It was left by a fetcher that was killed. */
		restore_spool_remove();
		close(ownership.listener);
		close(ownership.lock);
	}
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
 * them has gone.  Nobody waits for it: the next request tries again.
 */
static bool
lock_directory(SpoolOwnership *ownership)
{
	struct stat locked;
	struct stat named;

	if (mkdir(SPOOL_DIRECTORY, S_IRWXU) != 0 && errno != EEXIST)
		return complain();
	ownership->lock = open(SPOOL_DIRECTORY, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (ownership->lock < 0)
		return complain();

	if (flock(ownership->lock, LOCK_EX | LOCK_NB) != 0)
	{
		if (errno != EWOULDBLOCK)
			complain();
	}
	/* The previous owner may have removed the directory since we opened it. */
	else if (fstat(ownership->lock, &locked) == 0 && lstat(SPOOL_DIRECTORY, &named) == 0 &&
			 locked.st_ino == named.st_ino)
		return true;
	close(ownership->lock);
	return false;
}

static bool
start_listening(SpoolOwnership *ownership)
{
	const struct sockaddr *address = (const struct sockaddr *) &fetcher_address;

	if ((ownership->listener = open_socket()) < 0)
		return complain();
	if (bind(ownership->listener, address, sizeof(fetcher_address)) == 0 &&
		listen(ownership->listener, SOMAXCONN) == 0)
		return true;
	complain();
	close(ownership->listener);
	return false;
}

/* Makes an empty, private spool with a socket to listen on. */
bool
restore_spool_create(SpoolOwnership *ownership)
{
	if (!lock_directory(ownership))
		return false;

	/* rmtree has its own complaints. */
	if (fchmod(ownership->lock, S_IRWXU) != 0)
		complain();
	else if (rmtree(SPOOL_DIRECTORY, false) && start_listening(ownership))
		return true;
	close(ownership->lock);
	return false;
}

/* Only for its owner. */
void
restore_spool_remove(void)
{
	rmtree(SPOOL_DIRECTORY, true);
}
