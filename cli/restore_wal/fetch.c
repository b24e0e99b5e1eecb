/*
 * fetch.c
 *	  One attempt at one archived file, and the verdict on it.
 *
 * The command writes to a temporary name beside the destination.  We cannot
 * know how it quotes its placeholders, or how many shells it hands them to, so
 * nothing is quoted: only plain words are ever substituted.  No name is used
 * twice, because a command that was given up on may still be writing.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file_perm.h"
#include "common/file_utils.h"
#include "common/logging.h"
#include "common/percentrepl.h"

#include "fetch.h"
#include "process.h"

#define ALIAS_TEMPLATE "/tmp/pg_upkeep-XXXXXX"
#define USUAL_SEGMENT_SIZE (16 * 1024 * 1024)

#define HINT_FOR_CODE                                                                              \
	"If this is how the command reports a missing file, list its exit code in --absent-exit-codes."
#define HINT_FOR_UNFINISHED                                                                        \
	"If this is how the command reports an unfinished file, add its code to --absent-exit-codes."
#define HINT_FOR_BAD_FILE                                                                          \
	"Repair or replace the file in the archive. To recover only up to it, use the bare command."
#define HINT_FOR_TIMEOUT "If the archive is only slow, raise --timeout."
#define HINT_FOR_FULL_DISK "Make room on the file system of pg_wal."

/* The file that the command writes. */
typedef struct Target
{
	char directory[MAXPGPATH];
	char plain_path[MAXPGPATH];
	char alias[MAXPGPATH]; /* a link to the directory, if its own name is not plain */
} Target;

static void fail(Fetch *fetch, const char *hint, const char *format, ...) pg_attribute_printf(3, 4);

static void
fail(Fetch *fetch, const char *hint, const char *format, ...)
{
	va_list arguments;

	fetch->outcome = FETCH_FAILED;
	fetch->hint = hint;
	va_start(arguments, format);
	vsnprintf(fetch->reason, sizeof(fetch->reason), format, arguments);
	va_end(arguments);
}

static void
make_alias(Target *target)
{
	char parent[] = ALIAS_TEMPLATE;
	char *directory = realpath(target->directory, NULL);

	if (directory == NULL || mkdtemp(parent) == NULL)
		pg_fatal("could not make a plain name for directory \"%s\": %m", target->directory);
	join_path_components(target->alias, parent, "wal");
	if (symlink(directory, target->alias) != 0)
		pg_fatal("could not create symbolic link \"%s\": %m", target->alias);
	free(directory);
}

static void
prepare_target(Target *target, const char *destination, char *path)
{
	static int attempts;
	const char *separator = last_dir_separator(destination);
	const char *base = separator ? separator + 1 : destination;
	char temporary[MAXPGPATH];

	strlcpy(target->directory, destination, sizeof(target->directory));
	get_parent_directory(target->directory);
	if (target->directory[0] == '\0')
		strlcpy(target->directory, ".", sizeof(target->directory));

	/* The command would fail on such a directory too, but with a code that means "absent". */
	if (access(target->directory, W_OK | X_OK) != 0)
		pg_fatal("could not write to directory \"%s\": %m", target->directory);

	snprintf(temporary, sizeof(temporary), FETCH_TEMPORARY_PREFIX "%d.%d.%.24s", (int) getpid(),
			 ++attempts, restore_is_plain_word(base) ? base : "file");
	join_path_components(path, target->directory, temporary);
	if (unlink(path) != 0 && errno != ENOENT)
		pg_fatal("could not remove file \"%s\": %m", path);

	target->alias[0] = '\0';
	if (!restore_is_plain_word(path))
		make_alias(target);
	join_path_components(target->plain_path, target->alias[0] ? target->alias : target->directory,
						 temporary);
}

static void
remove_alias(Target *target)
{
	if (target->alias[0] != '\0')
	{
		unlink(target->alias);
		get_parent_directory(target->alias);
		rmdir(target->alias);
	}
}

static void
judge_file(Fetch *fetch)
{
	fetch->wrong_file = fetch->file.soundness != FILE_SOUND && !fetch->file.right_segment;
	if (fetch->file.soundness == FILE_SOUND)
		fetch->outcome = FETCH_DELIVERED;
	else
		fail(fetch, HINT_FOR_BAD_FILE, "%s", fetch->file.reason);
	if (fetch->file.soundness == FILE_UNFINISHED || fetch->file.soundness == FILE_UNUSED)
		fetch->outcome = FETCH_INCOMPLETE;
}

/*
 * The exit code says "absent", but most commands use one code for every failure.
 * So a part of the right segment shows that the file exists.  It may be merely
 * unfinished: gunzip and lz4 fail after they have unpacked all of a file that
 * pg_receivewal was still writing.
 */
static void
judge_absence(Fetch *fetch)
{
	fetch->outcome = FETCH_ABSENT;
	if (!fetch->file.right_segment)
		return;
	fail(fetch, fetch->file.soundness == FILE_SOUND ? NULL : HINT_FOR_BAD_FILE,
		 "the command exited with code %d after it had begun to deliver the file (%lld bytes)",
		 fetch->exit_code, (long long) fetch->file.length);
	if (fetch->file.soundness == FILE_UNFINISHED)
		fetch->outcome = FETCH_INCOMPLETE;
}

static void
judge_exit(const RestoreOptions *options, const DataDirectory *cluster, const char *name,
		   int status, Fetch *fetch)
{
	int code = fetch->exit_code = WEXITSTATUS(status);
	bool has_file = access(fetch->path, F_OK) == 0;

	if (has_file)
		fetch->file = restore_validate(fetch->path, name, cluster);

	if (WIFSIGNALED(status))
		fail(fetch, NULL, "the command was terminated by signal %d", WTERMSIG(status));
	else if (fetch->disk_full &&
			 (code != 0 || !has_file || fetch->file.length < fetch->file.segment_size))
		fail(fetch, HINT_FOR_FULL_DISK, "the command exited with code %d, and the disk is full",
			 code);
	else if (code == 0 && has_file)
		judge_file(fetch);
	else if (code > RESTORE_LAST_ABSENT_CODE)
		fail(fetch, NULL, "the command exited with code %d", code);
	else if (options->means_absent[code])
		judge_absence(fetch);
	else
		fail(fetch, fetch->file.right_segment ? HINT_FOR_UNFINISHED : HINT_FOR_CODE,
			 "the command exited with code %d%s", code, code == 0 ? " but left no file" : "");
}

Fetch
restore_fetch(const RestoreOptions *options, const DataDirectory *cluster, const char *name,
			  const char *destination, int limit_ms)
{
	Fetch fetch = {.outcome = FETCH_FAILED};
	uint32 size = cluster->segment_size != 0 ? cluster->segment_size : USUAL_SEGMENT_SIZE;
	Target target;
	char *command;
	int status;

	/* The name is put into the command unquoted. */
	Assert(restore_is_plain_word(name));
	prepare_target(&target, destination, fetch.path);
	command =
		replace_percent_placeholders(options->command, "COMMAND", "fp", name, target.plain_path);

	/*
	 * We look at the disk before the command too, as the spool may free space just
	 * after it fails.
	 */
	fetch.disk_full = restore_free_space(target.directory) < size;
	switch (restore_run_command(command, limit_ms, &status))
	{
		case COMMAND_FINISHED:
			fetch.disk_full |= restore_free_space(target.directory) < size;
			judge_exit(options, cluster, name, status, &fetch);
			break;
		case COMMAND_TIMED_OUT:
			fail(&fetch, HINT_FOR_TIMEOUT, "the command did not finish in %g s",
				 options->timeout_ms / 1000.0);
			fetch.outcome = FETCH_TIMED_OUT;
			break;
		case COMMAND_NOT_STARTED:
			fail(&fetch, NULL, "the command could not be started: %m");
			fetch.outcome = FETCH_NOT_STARTED;
			break;
		case COMMAND_STOPPED:
			fetch.outcome = FETCH_STOPPED;
			break;
	}
	remove_alias(&target);
	pg_free(command);
	return fetch;
}

/* Pads a copy of the file, because the command may have delivered a link to the archive's own. */
static bool
pad_segment(const Fetch *fetch)
{
	int from = open(fetch->path, O_RDONLY | O_CLOEXEC);
	int to = from >= 0 && unlink(fetch->path) == 0 ?
				 open(fetch->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, pg_file_create_mode) :
				 -1;
	off_t copied = 0;
	char buffer[XLOG_BLCKSZ];

	/* The caller exits after a failure, so nothing is closed then. */
	if (to < 0)
		return false;
	while (copied < fetch->file.length)
	{
		ssize_t length;

		errno = ENOSPC; /* A short write does not say why. */
		length = read(from, buffer, Min(sizeof(buffer), fetch->file.length - copied));
		if (length <= 0 || write(to, buffer, length) != length)
			return false;
		copied += length;
	}
	close(from);
	return pg_pwrite_zeros(to, fetch->file.segment_size - copied, copied) >= 0 && close(to) == 0;
}

void
restore_fetch_publish(const Fetch *fetch, const char *destination)
{
	Assert(fetch->outcome == FETCH_DELIVERED);
	if ((fetch->file.length < fetch->file.segment_size && !pad_segment(fetch)) ||
		rename(fetch->path, destination) != 0)
	{
		pg_log_error("could not move file \"%s\" to \"%s\": %m", fetch->path, destination);
		restore_fetch_discard(fetch);
		exit(EXIT_FAILURE); /* restore_guard_exit replaces this code. */
	}
}

void
restore_fetch_discard(const Fetch *fetch)
{
	unlink(fetch->path);
}
