/*
 * disk.c
 *	  A library for LD_PRELOAD that stands for a disk which can fill up or lose power.
 *
 * Before a write to a relation, the WAL or a transaction log under TORTURE_DATA,
 * the bytes that it replaces are appended to that file's journal in TORTURE_DISK.
 * A flush empties the journal, so it holds exactly what a power cut may undo.
 * Nothing is really flushed.  disk.py reads the journals.
 *
 * The disk can also stall recovery for good, so that a crash is sure to strike
 * within it.  If the file "stall" holds a number when the server starts, the
 * startup process hangs at that read of the WAL.  If there are fewer reads, the
 * checkpointer hangs before it flushes a table.  Either renames the file first.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/uio.h>
#include <unistd.h>

#define DIRECTORY_SIZE 1024

typedef struct File
{
	char link[32];		 /* opens it anew, since the server's descriptor may be write-only */
	char name[NAME_MAX]; /* its path within the data directory, with "+" for "/" */
} File;

static ssize_t (*real_pwritev)(int, const struct iovec *, int, off_t);
static ssize_t (*real_pread)(int, void *, size_t, off_t);
static int (*real_fallocate)(int, off_t, off_t);
static char data_directory[DIRECTORY_SIZE];
static char disk_directory[DIRECTORY_SIZE];
static char stall_file[PATH_MAX];
static long reads_until_stall; /* 0 if no stall is planned */

/* The server overwrites its environment with the title of its process. */
static void
copy_variable(const char *name, char *copy)
{
	const char *value = getenv(name);

	if (value == NULL || snprintf(copy, DIRECTORY_SIZE, "%s", value) >= DIRECTORY_SIZE)
		abort();
}

static long
read_stall_plan(void)
{
	char text[32] = {0};
	int file = open(stall_file, O_RDONLY);

	if (file >= 0 && (read(file, text, sizeof(text) - 1) < 0 || close(file) != 0))
		abort();
	return strtol(text, NULL, 10);
}

__attribute__((constructor)) static void
start(void)
{
	real_pwritev = dlsym(RTLD_NEXT, "pwritev");
	real_fallocate = dlsym(RTLD_NEXT, "posix_fallocate");
	copy_variable("TORTURE_DATA", data_directory);
	copy_variable("TORTURE_DISK", disk_directory);
	snprintf(stall_file, sizeof(stall_file), "%s/stall", disk_directory);
	reads_until_stall = read_stall_plan();
}

static bool
starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Returns whether the file is one that the disk keeps track of. */
static bool
identify(int descriptor, File *file)
{
	char path[PATH_MAX] = {0};
	const char *name = file->name;

	snprintf(file->link, sizeof(file->link), "/proc/self/fd/%d", descriptor);
	if (readlink(file->link, path, sizeof(path) - 1) < 0 || !starts_with(path, data_directory))
		return false;

	snprintf(file->name, sizeof(file->name), "%.200s", path + strlen(data_directory));
	for (char *slash = file->name; (slash = strchr(slash, '/')) != NULL;)
		*slash = '+';
	return starts_with(name, "base+") || starts_with(name, "global+") ||
		   starts_with(name, "pg_wal+0") || starts_with(name, "pg_xact+") ||
		   starts_with(name, "pg_multixact+");
}

/* The server writes a process's title over its name. */
static bool
may_stall(const char *title, int descriptor, const char *prefix)
{
	File file;

	return reads_until_stall > 0 && starts_with(program_invocation_name, title) &&
		   identify(descriptor, &file) && starts_with(file.name, prefix);
}

/* disk.py calls the stall off by removing the file. */
static void
stall(void)
{
	char stalled[PATH_MAX];

	reads_until_stall = 0;
	snprintf(stalled, sizeof(stalled), "%s/stalled", disk_directory);
	if (rename(stall_file, stalled) == 0)
		for (;;)
			pause();
}

/* Another library's constructor may call this before ours has run. */
static ssize_t
plain_pread(int descriptor, void *bytes, size_t length, off_t offset)
{
	if (real_pread == NULL)
		real_pread = dlsym(RTLD_NEXT, "pread");
	return real_pread(descriptor, bytes, length, offset);
}

ssize_t
pread(int descriptor, void *bytes, size_t length, off_t offset)
{
	if (may_stall("postgres: startup", descriptor, "pg_wal+0") && --reads_until_stall == 0)
		stall();
	return plain_pread(descriptor, bytes, length, offset);
}

/* As on a copy-on-write file system, a full disk refuses overwrites too. */
static bool
is_full(const File *file)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/full-%.*s", disk_directory, (int) strcspn(file->name, "+"),
			 file->name);
	return access(path, F_OK) == 0;
}

/* The lock keeps a flush from coming between a write and its entry. */
static int
lock_journal(const File *file, int flags)
{
	char path[PATH_MAX];
	int journal;

	snprintf(path, sizeof(path), "%s/%s", disk_directory, file->name);
	journal = open(path, O_WRONLY | O_APPEND | flags, 0600);
	while (journal >= 0 && flock(journal, LOCK_EX) != 0)
		if (errno != EINTR)
			abort();
	return journal;
}

/* An entry is an offset, a length, and the old bytes: zeroes beyond the end of the file. */
static void
remember(int journal, const File *file, off_t offset, size_t length)
{
	size_t size = 2 * sizeof(int64_t) + length;
	int64_t *entry = calloc(1, size);
	int source = open(file->link, O_RDONLY);

	if (entry == NULL || source < 0 || journal < 0)
		abort();
	entry[0] = offset;
	entry[1] = (int64_t) length;
	if (plain_pread(source, entry + 2, length, offset) < 0 || write(journal, entry, size) != size)
		abort();
	close(source);
	free(entry);
}

ssize_t
pwritev(int descriptor, const struct iovec *parts, int count, off_t offset)
{
	File file;
	size_t length = 0;
	ssize_t written;
	int journal;

	if (!identify(descriptor, &file))
		return real_pwritev(descriptor, parts, count, offset);
	if (is_full(&file))
	{
		errno = ENOSPC;
		return -1;
	}

	for (int i = 0; i < count; i++)
		length += parts[i].iov_len;
	journal = lock_journal(&file, O_CREAT);
	remember(journal, &file, offset, length);
	written = real_pwritev(descriptor, parts, count, offset);
	close(journal);
	return written;
}

ssize_t
pwrite(int descriptor, const void *bytes, size_t length, off_t offset)
{
	return pwritev(descriptor, &(struct iovec){(void *) bytes, length}, 1, offset);
}

int
posix_fallocate(int descriptor, off_t offset, off_t length)
{
	File file;

	if (identify(descriptor, &file) && is_full(&file))
		return ENOSPC;
	return real_fallocate(descriptor, offset, length);
}

int
fsync(int descriptor)
{
	File file;
	int journal;

	if (may_stall("postgres: checkpointer", descriptor, "base+"))
		stall();
	journal = identify(descriptor, &file) ? lock_journal(&file, 0) : -1;
	if (journal >= 0 && (ftruncate(journal, 0) != 0 || close(journal) != 0))
		abort();
	return 0;
}

int
fdatasync(int descriptor)
{
	return fsync(descriptor);
}

/* This promises nothing, so the journal stays. */
int
sync_file_range(int descriptor, off64_t offset, off64_t length, unsigned int flags)
{
	return 0;
}

/* The names that a server built with _FILE_OFFSET_BITS calls. */
extern __typeof__(pread64) pread64 __attribute__((alias("pread")));
extern __typeof__(pwritev64) pwritev64 __attribute__((alias("pwritev")));
extern __typeof__(pwrite64) pwrite64 __attribute__((alias("pwrite")));
extern __typeof__(posix_fallocate64) posix_fallocate64 __attribute__((alias("posix_fallocate")));
