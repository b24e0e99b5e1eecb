/*
 * leftovers.c
 *	  What a killed run has left.
 *
 * The server makes one request at a time, so during one of them every temporary
 * file of ours in pg_wal is stale.
 */
#include "postgres_fe.h"

#include <dirent.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "access/xlog_internal.h"
#include "common/string.h"

#include "fetch.h"
#include "leftovers.h"
#include "spool.h"
#include "spool_layout.h"

/* Release 0.1.0 used these, and its files or its fetcher may outlast an upgrade. */
#define OLD_SOCKET SPOOL_DIRECTORY "/fetcher"
#define OLD_REQUEST_SIZE 40
#define OLD_TEMPORARY_SUFFIX ".fetching"

/*
 * A fetcher of release 0.1.0 exits when it gets a request with another identity, as
 * this one has.
 */
static void
dismiss_old_fetcher(void)
{
	static const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = OLD_SOCKET};
	static const char request[OLD_REQUEST_SIZE];
	int descriptor;

	if (access(OLD_SOCKET, F_OK) != 0 || (descriptor = socket(AF_UNIX, SOCK_STREAM, 0)) < 0)
		return;
	if (pg_set_noblock(descriptor) &&
		connect(descriptor, (const struct sockaddr *) &address, sizeof(address)) == 0)
		send(descriptor, request, sizeof(request), MSG_NOSIGNAL);
	close(descriptor);
}

static bool
is_our_temporary_file(const char *name)
{
	return strncmp(name, FETCH_TEMPORARY_PREFIX, strlen(FETCH_TEMPORARY_PREFIX)) == 0 ||
		   (strncmp(name, "RECOVERY", strlen("RECOVERY")) == 0 &&
			pg_str_endswith(name, OLD_TEMPORARY_SUFFIX));
}

static void
remove_temporary_files(void)
{
	DIR *directory = opendir(XLOGDIR);
	const struct dirent *entry;

	if (directory == NULL)
		return;
	while ((entry = readdir(directory)) != NULL)
	{
		char path[MAXPGPATH];

		if (!is_our_temporary_file(entry->d_name))
			continue;
		join_path_components(path, XLOGDIR, entry->d_name);
		unlink(path);
	}
	closedir(directory);
}

/*
 * When pg_rewind calls us, we remove only the socket of release 0.1.0.  pg_rewind
 * fails if a socket stays, but also if a file that it has listed vanishes.
 */
static void
remove_old_socket_beside(const char *destination)
{
	char path[MAXPGPATH];

	strlcpy(path, destination, sizeof(path));
	get_parent_directory(path);
	get_parent_directory(path);
	join_path_components(path, path, OLD_SOCKET);
	unlink(path);
}

void
restore_remove_leftovers(const RestoreOptions *options, const DataDirectory *cluster)
{
	if (cluster->called_by_server)
	{
		dismiss_old_fetcher();
		restore_spool_remove_if_abandoned();
		remove_temporary_files();
	}
	else if (cluster->system_identifier != 0)
		remove_old_socket_beside(options->path);
}
