/*
 * fetch.c
 *	  One attempt at one archived file, and the verdict on it.
 *
 * The command writes to a temporary name beside the destination.  We cannot
 * know how it quotes its placeholders, or how many shells it hands them to, so
 * nothing is quoted: only plain words are ever substituted.
 */
#include "postgres_fe.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/logging.h"
#include "common/percentrepl.h"

#include "fetch.h"
#include "process.h"

#define PLAIN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-/"
#define TEMPORARY_SUFFIX ".fetching"
#define ALIAS_TEMPLATE "/tmp/pg_upkeep-XXXXXX"
#define USUAL_SEGMENT_SIZE (16 * 1024 * 1024)

/* The file that the command writes. */
typedef struct Target
{
	char directory[MAXPGPATH];
	char path[MAXPGPATH];
	char plain_path[MAXPGPATH];
	char alias[MAXPGPATH]; /* a link to the directory, if its own name is not plain */
} Target;

static void fail(FetchResult *result, const char *format, ...) pg_attribute_printf(2, 3);

static void
fail(FetchResult *result, const char *format, ...)
{
	va_list arguments;

	result->outcome = FETCH_FAILED;
	va_start(arguments, format);
	vsnprintf(result->reason, sizeof(result->reason), format, arguments);
	va_end(arguments);
}

bool
restore_is_plain_word(const char *text)
{
	return text[0] != '\0' && text[0] != '-' && text[strspn(text, PLAIN_CHARACTERS)] == '\0';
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
prepare_target(Target *target, const char *name, const char *destination)
{
	const char *separator = last_dir_separator(destination);
	const char *base = separator ? separator + 1 : destination;
	char temporary[MAXPGPATH];

	strlcpy(target->directory, destination, sizeof(target->directory));
	get_parent_directory(target->directory);
	if (target->directory[0] == '\0')
		strlcpy(target->directory, ".", sizeof(target->directory));

	/* The command would fail for this too, with a code that means "absent". */
	if (access(target->directory, W_OK | X_OK) != 0)
		pg_fatal("could not write to directory \"%s\": %m", target->directory);

	snprintf(temporary, sizeof(temporary), "%s" TEMPORARY_SUFFIX,
			 restore_is_plain_word(base) ? base : name);
	join_path_components(target->path, target->directory, temporary);
	if (unlink(target->path) != 0 && errno != ENOENT)
		pg_fatal("could not remove file \"%s\": %m", target->path);

	target->alias[0] = '\0';
	if (!restore_is_plain_word(target->path))
		make_alias(target);
	join_path_components(target->plain_path, target->alias[0] ? target->alias : target->directory,
						 temporary);
}

static void
remove_target(Target *target)
{
	unlink(target->path);
	if (target->alias[0] != '\0')
	{
		unlink(target->alias);
		get_parent_directory(target->alias);
		rmdir(target->alias);
	}
}

/* Most commands exit with one code for every failure, so look for signs of the others. */
static void
judge_absence(const Target *target, const char *name, const DataDirectory *cluster, int code,
			  FetchResult *result)
{
	if (result->disk_full)
		fail(result, "the command exited with code %d, and the disk is full", code);
	else if (restore_validate_identity(target->path, name, cluster).right_segment)
		fail(result, "the command exited with code %d after it had begun to deliver the file",
			 code);
	else
		result->outcome = FETCH_ABSENT;
}

static void
judge_file(const Target *target, const char *name, const DataDirectory *cluster, int flags,
		   FetchResult *result)
{
	Validation validation = restore_validate(target->path, name, cluster);

	result->outcome = FETCH_PUBLISHED;
	result->segment_size = validation.segment_size;
	result->unfinished = validation.soundness == FILE_UNFINISHED;
	result->wrong_file = validation.soundness == FILE_UNSOUND && !validation.right_segment;
	strlcpy(result->reason, validation.reason, sizeof(result->reason));
	if (validation.soundness == FILE_UNSOUND ||
		(result->unfinished && !(flags & FETCH_ACCEPT_UNFINISHED)))
		result->outcome = FETCH_FAILED;
}

static void
judge_exit(const RestoreOptions *options, const DataDirectory *cluster, const Target *target,
		   const char *name, int status, int flags, FetchResult *result)
{
	int code = WEXITSTATUS(status);

	result->disk_full = restore_free_space(target->directory) <
						(cluster->segment_size != 0 ? cluster->segment_size : USUAL_SEGMENT_SIZE);
	if (WIFSIGNALED(status))
		fail(result, "the command was terminated by signal %d", WTERMSIG(status));
	else if (code == 0 && access(target->path, F_OK) == 0)
		judge_file(target, name, cluster, flags, result);
	else if (code <= RESTORE_LAST_ABSENT_CODE && options->means_absent[code])
		judge_absence(target, name, cluster, code, result);
	else
		fail(result, "the command exited with code %d%s", code,
			 code == 0 ? " but left no file" : "");
}

static bool
flush_file(const char *path)
{
	int file = open(path, O_RDONLY | O_CLOEXEC);
	bool flushed = file >= 0 && fsync(file) == 0;

	if (file >= 0)
		close(file);
	return flushed;
}

FetchResult
restore_fetch(const RestoreOptions *options, const DataDirectory *cluster, const char *name,
			  const char *destination, int flags)
{
	FetchResult result = {.outcome = FETCH_FAILED};
	Target target;
	char *command;
	int status;

	prepare_target(&target, name, destination);
	command =
		replace_percent_placeholders(options->command, "COMMAND", "fp", name, target.plain_path);

	switch (restore_run_command(command, options->timeout_seconds, &status))
	{
		case COMMAND_FINISHED:
			judge_exit(options, cluster, &target, name, status, flags, &result);
			break;
		case COMMAND_TIMED_OUT:
			fail(&result, "the command did not finish in %d s", options->timeout_seconds);
			break;
		case COMMAND_NOT_STARTED:
			fail(&result, "the command could not be started: %m");
			result.not_started = true;
			break;
		case COMMAND_STOPPED:
			result.outcome = FETCH_STOPPED;
			break;
	}

	if (result.outcome == FETCH_PUBLISHED && (((flags & FETCH_FLUSH) && !flush_file(target.path)) ||
											  rename(target.path, destination) != 0))
	{
		pg_log_error("could not move file \"%s\" to \"%s\": %m", target.path, destination);
		remove_target(&target);
		exit(EXIT_FAILURE); /* which restore_guard_exit has made safe */
	}
	remove_target(&target);
	pg_free(command);
	return result;
}
