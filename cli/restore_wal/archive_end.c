/*
 * archive_end.c
 *	  Whether an incomplete segment is where the archive ends.
 *
 * Only the newest segment can be unfinished, or unused.  Any other is damaged,
 * and the server would end recovery in it and lose all that follows.
 */
#include "postgres_fe.h"

#include <dirent.h>

#include "access/xlog_internal.h"
#include "common/logging.h"

#include "archive_end.h"

/*
 * Whether the attempt to fetch the next segment suggests that the archive goes on.
 * A wrong file normally does not, since a copy of pg_wal has recycled segments past
 * its end.  But no two recycled segments are alike.  So if both names gave the same
 * file, the command ignores the name, and we cannot trust it.
 */
static bool
is_objection(const Fetch *fetch, const Fetch *next)
{
	if (next->outcome == FETCH_ABSENT)
		return false;
	if (!next->wrong_file)
		return true;
	return fetch->file.soundness == FILE_UNUSED &&
		   (next->file.soundness != FILE_UNUSED ||
			(next->file.address != 0 && next->file.address == fetch->file.address));
}

/* Asks the archive for a later segment.  Unless it is absent, the fetch becomes a failure. */
static bool
lacks_segment(const Patience *patience, Fetch *fetch, TimeLineID timeline, XLogSegNo number)
{
	const RestoreOptions *options = patience->options;
	uint32 size = Max(fetch->file.segment_size, patience->cluster->segment_size);
	char name[MAXFNAMELEN];
	Fetch next;

	XLogFileName(name, timeline, number, (int) size);
	next = restore_fetch(options, patience->cluster, name, options->path,
						 restore_time_limit(patience));
	restore_fetch_discard(&next);
	if (!is_objection(fetch, &next))
		return true;

	fetch->outcome = next.outcome == FETCH_STOPPED || next.outcome == FETCH_TIMED_OUT ?
						 next.outcome :
						 FETCH_FAILED;
	if (next.file.right_segment)
		strlcat(fetch->reason, ", but the archive has the next segment", sizeof(fetch->reason));
	else
	{
		strlcat(fetch->reason,
				", and the archive may have the next segment: ", sizeof(fetch->reason));
		strlcat(fetch->reason, next.reason, sizeof(fetch->reason));
		fetch->hint = next.hint;
	}
	return false;
}

/* The next segment may be on a later timeline, so we ask on each whose history the server has. */
static bool
archive_ends_here(const Patience *patience, Fetch *fetch)
{
	uint32 size = Max(fetch->file.segment_size, patience->cluster->segment_size);
	TimeLineID timeline;
	XLogSegNo number;
	DIR *directory;
	const struct dirent *entry;
	bool ends;

	XLogFromFileName(patience->options->file, &timeline, &number, (int) size);
	ends = lacks_segment(patience, fetch, timeline, number + 1);
	if (!patience->cluster->called_by_server || (directory = opendir(XLOGDIR)) == NULL)
		return ends;
	while (ends && (entry = readdir(directory)) != NULL)
	{
		TimeLineID later = strtoul(entry->d_name, NULL, 16);

		if (IsTLHistoryFileName(entry->d_name) && later > timeline)
			ends = lacks_segment(patience, fetch, later, number + 1);
	}
	closedir(directory);
	return ends;
}

static bool
begin_alike(const char *one_path, const char *other_path, uint32 length)
{
	FILE *one = fopen(one_path, "rb");
	FILE *other = fopen(other_path, "rb");
	bool alike = one != NULL && other != NULL;

	for (uint32 offset = 0; alike && offset < length; offset += XLOG_BLCKSZ)
	{
		char pages[2][XLOG_BLCKSZ];
		size_t size = Min(XLOG_BLCKSZ, length - offset);

		alike = fread(pages[0], 1, size, one) == size && fread(pages[1], 1, size, other) == size &&
				memcmp(pages[0], pages[1], size) == 0;
	}
	if (one != NULL)
		fclose(one);
	if (other != NULL)
		fclose(other);
	return alike;
}

/*
 * Whether the server's own copy of the segment holds more than the archive's.  The
 * server overwrites its copy with whatever we deliver, and that copy may be the
 * only record of later commits: a standby has streamed them, or they were saved
 * from the primary's pg_wal.
 */
static bool
server_has_more(const Patience *patience, const Fetch *fetch, bool *has_all)
{
	const char *name = patience->options->file;
	char path[MAXPGPATH];
	Validation own;

	if (!patience->cluster->called_by_server)
		return false;
	join_path_components(path, XLOGDIR, name);
	own = restore_validate(path, name, patience->cluster);
	if (!own.right_segment || own.length != own.segment_size ||
		(own.soundness != FILE_SOUND && own.records_end <= fetch->file.records_end) ||
		!begin_alike(path, fetch->path, fetch->file.records_end))
		return false;
	*has_all = own.soundness == FILE_SOUND;
	return true;
}

void
restore_judge_incomplete(const Patience *patience, Fetch *fetch)
{
	const char *name = patience->options->file;
	bool has_all = false;
	bool has_more = server_has_more(patience, fetch, &has_all);

	Assert(fetch->outcome == FETCH_INCOMPLETE);
	if (!has_all && !archive_ends_here(patience, fetch))
		return;

	fetch->outcome = FETCH_ABSENT;
	if (has_more)
		pg_log_warning("did not restore \"%s\", because the server's own copy holds more: %s", name,
					   fetch->reason);
	else if (fetch->file.soundness == FILE_UNUSED)
		pg_log_warning(
			"\"%s\" holds no WAL of its own, and is taken for the end of the archive: %s", name,
			fetch->reason);
	else
		fetch->outcome = FETCH_DELIVERED;
}
