/*
 * channel.c
 *	  The socket between a request and the fetcher.
 *
 * A socket's file outlives a killed process, and in the data directory it would
 * trouble pg_rewind and the tools that make backups.  Linux has socket names
 * without a file; elsewhere the file is in /tmp.  No permissions guard either,
 * so each side checks that the other is the same user.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "channel.h"
#include "spool_layout.h"

/* The 2 is the version of the protocol between a request and the fetcher. */
#define SOCKET_NAME "/tmp/.s.pg_upkeep.2.%llx.%llx"

#ifdef __linux__
#define SOCKET_HAS_FILE false
#else
#define SOCKET_HAS_FILE true
#endif

/* The address is made from the spool directory's inode, so a copy of the cluster gets another. */
static bool
find_address(struct sockaddr_un *address)
{
	struct stat spool;

	if (lstat(SPOOL_DIRECTORY, &spool) != 0)
		return false;
	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	snprintf(address->sun_path + (SOCKET_HAS_FILE ? 0 : 1), sizeof(address->sun_path) - 1,
			 SOCKET_NAME, (unsigned long long) spool.st_dev, (unsigned long long) spool.st_ino);
	return true;
}

static int
abandon(int descriptor)
{
	int cause = errno;

	close(descriptor);
	errno = cause;
	return -1;
}

static int
open_socket(void)
{
	int descriptor = socket(AF_UNIX, SOCK_STREAM, 0);

	if (descriptor >= 0 &&
		(fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0 || !pg_set_noblock(descriptor)))
		return abandon(descriptor);
	return descriptor;
}

static bool
peer_is_our_user(int descriptor)
{
	uid_t user;
	gid_t group;

	return getpeereid(descriptor, &user, &group) == 0 && user == geteuid();
}

int
restore_channel_listen(void)
{
	struct sockaddr_un address;
	int listener;

	if (!find_address(&address) || (listener = open_socket()) < 0)
		return -1;
	if (SOCKET_HAS_FILE)
		unlink(address.sun_path);
	if (bind(listener, (const struct sockaddr *) &address, sizeof(address)) != 0 ||
		listen(listener, SOMAXCONN) != 0)
		return abandon(listener);
	return listener;
}

int
restore_channel_connect(void)
{
	struct sockaddr_un address;
	int descriptor;

	if (!find_address(&address) || (descriptor = open_socket()) < 0)
		return -1;
	if (connect(descriptor, (const struct sockaddr *) &address, sizeof(address)) != 0 ||
		!peer_is_our_user(descriptor))
		return abandon(descriptor);
	return descriptor;
}

bool
restore_channel_accept(int listener, int *client)
{
	if ((*client = accept(listener, NULL, NULL)) < 0)
		return errno == EAGAIN || errno == ECONNABORTED;
	if (!peer_is_our_user(*client))
		*client = abandon(*client);
	return true;
}

void
restore_channel_close(int listener)
{
	struct sockaddr_un address;

	if (SOCKET_HAS_FILE && find_address(&address))
		unlink(address.sun_path);
	close(listener);
}
