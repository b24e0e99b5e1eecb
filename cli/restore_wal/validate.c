/*
 * validate.c
 *	  Whether a fetched file is the one that was asked for, and sound.
 *
 * The server takes a bad record for the end of WAL, and may promote there, so
 * every record that lies within a segment is checked against its CRC.  The
 * server's reader is not in any library that a program can link, and could not
 * read one segment apart from its neighbours.
 */
#include "postgres_fe.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/xlog_internal.h"
#include "catalog/pg_control.h"

#include "base/compat.h"
#include "validate.h"

#define CHUNK_SIZE (16 * XLOG_BLCKSZ)

/* A pass over the records of a segment. */
typedef struct Walk
{
	XLogRecord header;
	uint32 seen;	  /* bytes of the current record so far */
	uint32 remaining; /* 0 between records */
	bool checkable;	  /* it began in this segment */
	pg_crc32c crc;
	bool switched; /* the rest of the segment is unused */
} Walk;

static void reject(Validation *result, const char *format, ...) pg_attribute_printf(2, 3);

static void
reject(Validation *result, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(result->reason, sizeof(result->reason), format, arguments);
	va_end(arguments);
	result->soundness = FILE_UNSOUND;
}

bool
restore_is_segment_name(const char *name)
{
	return IsXLogFileName(name);
}

static bool
is_switch(const XLogRecord *header)
{
	return header->xl_rmid == RM_XLOG_ID && (header->xl_info & ~XLR_INFO_MASK) == XLOG_SWITCH;
}

/*
 * Takes the next bytes of the current record.  Returns false if they end it, and
 * its CRC is wrong.
 */
static bool
walk_bytes(Walk *walk, const char *bytes, uint32 length)
{
	uint32 in_header = walk->seen < SizeOfXLogRecord ? SizeOfXLogRecord - walk->seen : 0;

	walk->remaining -= length;
	if (!walk->checkable)
		return true;

	in_header = Min(in_header, length);
	if (in_header > 0)
		memcpy((char *) &walk->header + walk->seen, bytes, in_header);
	COMP_CRC32C(walk->crc, bytes + in_header, length - in_header);
	walk->seen += length;
	if (walk->remaining > 0)
		return true;

	COMP_CRC32C(walk->crc, &walk->header, offsetof(XLogRecord, xl_crc));
	FIN_CRC32C(walk->crc);
	if (!EQ_CRC32C(walk->crc, walk->header.xl_crc))
		return false;
	walk->switched = is_switch(&walk->header);
	return true;
}

/* A switch record that straddles two segments leaves the second with only its tail. */
static bool
is_tail_of_switch(const char *tail, uint32 length)
{
	XLogRecord header;

	if (length == 0 || length >= SizeOfXLogRecord || length != MAXALIGN(length) ||
		length < SizeOfXLogRecord - offsetof(XLogRecord, xl_info))
		return false;
	memcpy((char *) &header + SizeOfXLogRecord - length, tail, length);
	return is_switch(&header) && *(const uint32 *) (tail + length) == 0;
}

static bool
walk_page(Walk *walk, const char *page, uint32 page_offset, uint32 *records_end)
{
	const XLogPageHeaderData *header = (const XLogPageHeaderData *) page;
	uint32 continued = (header->xlp_info & XLP_FIRST_IS_CONTRECORD) ? header->xlp_rem_len : 0;
	uint32 offset = XLogPageHeaderSize(header);

	/* After a crash the server abandons a record that it had half written. */
	if (header->xlp_info & wal_page_flags(header->xlp_magic).abandons_record)
		walk->remaining = 0;
	if (continued != walk->remaining)
		return false;

	if ((header->xlp_info & XLP_LONG_HEADER) && is_tail_of_switch(page + offset, continued))
		walk->switched = true;

	while (offset < XLOG_BLCKSZ && !walk->switched)
	{
		uint32 length;

		if (walk->remaining == 0)
		{
			/* Records are aligned, so at least their length is on this page. */
			*walk = (Walk){.remaining = *(const uint32 *) (page + offset), .checkable = true};
			INIT_CRC32C(walk->crc);
			if (walk->remaining < SizeOfXLogRecord)
				return false;
		}
		length = Min(walk->remaining, XLOG_BLCKSZ - offset);
		if (!walk_bytes(walk, page + offset, length))
			return false;
		if (walk->remaining == 0)
			*records_end = page_offset + offset + length;
		offset = MAXALIGN(offset + length);
	}
	return true;
}

/* No checksum covers a page's header, and the server ends recovery at a bad one too. */
static bool
is_sound_page_header(const XLogPageHeaderData *header, const XLogPageHeaderData *previous,
					 TimeLineID timeline)
{
	bool is_first = header->xlp_pageaddr == previous->xlp_pageaddr;

	return header->xlp_magic == previous->xlp_magic &&
		   !(header->xlp_info & ~wal_page_flags(header->xlp_magic).all) &&
		   ((header->xlp_info & XLP_LONG_HEADER) != 0) == is_first &&
		   (!(header->xlp_info & XLP_FIRST_IS_CONTRECORD) || header->xlp_rem_len > 0) &&
		   header->xlp_tli >= Max(previous->xlp_tli, 1) && header->xlp_tli <= timeline;
}

/* What a short file lacks reads as zeros, as it does once it is padded. */
static bool
read_chunk(int file, char *chunk, uint32 offset, Validation *result)
{
	ssize_t expected = Min(Max(result->length - offset, 0), CHUNK_SIZE);

	errno = EIO;
	if (pread(file, chunk, expected, offset) != expected)
	{
		reject(result, "the file could not be read: %m");
		return false;
	}
	memset(chunk + expected, 0, CHUNK_SIZE - expected);
	return true;
}

/*
 * If the valid records stop early and a later page belongs to this segment, the
 * file is damaged.  If no later page does, it is only unfinished, like a copy of
 * the server's newest segment.
 */
static void
validate_records(int file, const XLogPageHeaderData *first, TimeLineID timeline, Validation *result)
{
	Walk walk = {.remaining = (first->xlp_info & XLP_FIRST_IS_CONTRECORD) ? first->xlp_rem_len : 0};
	XLogPageHeaderData previous = *first;
	char *chunk = pg_malloc(CHUNK_SIZE);
	int64 stopped_at = -1;

	for (uint32 offset = 0; offset < result->segment_size && !walk.switched; offset += XLOG_BLCKSZ)
	{
		const char *page = chunk + offset % CHUNK_SIZE;
		const XLogPageHeaderData *header = (const XLogPageHeaderData *) page;
		bool belongs;

		if (page == chunk && !read_chunk(file, chunk, offset, result))
			break;
		belongs = header->xlp_pageaddr == first->xlp_pageaddr + offset;
		if (stopped_at >= 0 && belongs)
		{
			reject(result, "the file is damaged near offset %u", (uint32) stopped_at);
			break;
		}
		if (stopped_at < 0 && !(belongs && is_sound_page_header(header, &previous, timeline) &&
								walk_page(&walk, page, offset, &result->records_end)))
			stopped_at = offset;
		previous = *header;
	}
	if (stopped_at >= 0 && result->soundness == FILE_SOUND)
	{
		reject(result, "its valid records end early, near offset %u", (uint32) stopped_at);
		result->soundness = FILE_UNFINISHED;
	}
	pg_free(chunk);
}

/* Whether a file of the right size is blank or an older segment, with no page of the named one. */
static bool
is_unused(int file, const XLogLongPageHeaderData *first, const char *name,
		  const DataDirectory *cluster)
{
	uint32 size = cluster->segment_size;
	TimeLineID timeline;
	XLogSegNo number;

	XLogFromFileName(name, &timeline, &number, (int) size);
	if ((first->xlp_sysid != 0 && first->xlp_sysid != cluster->system_identifier) ||
		first->std.xlp_pageaddr > number * size)
		return false;

	for (uint32 offset = 0; offset < size; offset += XLOG_BLCKSZ)
	{
		XLogPageHeaderData header;

		if (pread(file, &header, sizeof(header), offset) != sizeof(header) ||
			header.xlp_pageaddr == number * size + offset)
			return false;
	}
	return true;
}

static void
validate_header(const XLogLongPageHeaderData *header, const char *name,
				const DataDirectory *cluster, Validation *result)
{
	uint32 size = header->xlp_seg_size;
	TimeLineID timeline;
	XLogSegNo number;

	if (!(header->std.xlp_info & XLP_LONG_HEADER) || !IsValidWalSegSize(size) ||
		header->xlp_xlog_blcksz != XLOG_BLCKSZ)
	{
		reject(result, "the file is not a WAL segment");
		return;
	}
	XLogFromFileName(name, &timeline, &number, (int) size);

	if (cluster->system_identifier != 0 && header->xlp_sysid != cluster->system_identifier)
		reject(result, "the file is from database system " UINT64_FORMAT ", not " UINT64_FORMAT,
			   header->xlp_sysid, cluster->system_identifier);
	else if (cluster->page_magic != 0 && header->std.xlp_magic != cluster->page_magic)
		reject(result, "the file is not in this server's WAL format");
	else if (cluster->segment_size != 0 && size != cluster->segment_size)
		reject(result, "the file is a segment of %u bytes, not %u", size, cluster->segment_size);
	/* A timeline's first segment begins with its parent's pages. */
	else if (header->std.xlp_pageaddr != number * size || header->std.xlp_tli > timeline)
		reject(result, "the file is another segment, which begins at %X/%X on timeline %u",
			   LSN_FORMAT_ARGS(header->std.xlp_pageaddr), header->std.xlp_tli);
	else
	{
		result->right_segment = true;
		result->segment_size = size;
	}
}

static void
validate_segment(int file, const char *name, const DataDirectory *cluster, bool whole,
				 Validation *result)
{
	XLogLongPageHeaderData header;
	TimeLineID timeline;
	XLogSegNo number;

	if (pread(file, &header, sizeof(header), 0) != sizeof(header))
	{
		reject(result, "the file has only %lld bytes", (long long) result->length);
		return;
	}
	result->address = header.std.xlp_pageaddr;
	validate_header(&header, name, cluster, result);
	if (!result->right_segment)
	{
		if (whole && result->length == cluster->segment_size &&
			is_unused(file, &header, name, cluster))
			result->soundness = FILE_UNUSED;
		return;
	}

	XLogFromFileName(name, &timeline, &number, (int) result->segment_size);
	if (whole && result->length <= result->segment_size)
		validate_records(file, &header.std, timeline, result);
	if (result->length != result->segment_size && result->soundness != FILE_UNSOUND)
	{
		reject(result, "the file has %lld bytes instead of %u", (long long) result->length,
			   result->segment_size);
		if (whole && result->length < result->segment_size)
			result->soundness = FILE_UNFINISHED;
	}
}

/*
 * An entry holds an ancestor timeline and the position at which it was left.  At
 * least one more character must follow, to show that the position was not cut
 * short.
 */
static bool
is_history_entry(const char *line, TimeLineID *ancestor, TimeLineID timeline)
{
	TimeLineID previous = *ancestor;
	uint32 high;
	uint32 low;
	char next;

	/* NOLINTNEXTLINE: an overflow matters no more here than in the server's own reading */
	return sscanf(line, "%u %X/%X%c", ancestor, &high, &low, &next) == 4 &&
		   isspace((unsigned char) next) && *ancestor > previous && *ancestor < timeline;
}

/* The server stops at a malformed history, and follows a shortened one to the wrong place. */
static void
validate_history(const char *path, const char *name, Validation *result)
{
	TimeLineID timeline = strtoul(name, NULL, 16);
	TimeLineID ancestor = 0;
	FILE *file = fopen(path, "r");
	char line[MAXPGPATH];

	if (file == NULL)
	{
		reject(result, "the file could not be opened: %m");
		return;
	}
	while (result->soundness == FILE_SOUND && fgets(line, sizeof(line), file) != NULL)
	{
		const char *text = line + strspn(line, " \t\r\n");

		if (line[0] == '\0' ||
			(*text != '\0' && *text != '#' && !is_history_entry(text, &ancestor, timeline)))
			reject(result, "the file is not a whole history of timeline %u", timeline);
	}
	fclose(file);
}

static Validation
validate_file(const char *path, const char *name, const DataDirectory *cluster, bool whole)
{
	Validation result = {.soundness = FILE_SOUND};
	int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (file < 0 || fstat(file, &status) != 0)
		reject(&result, "the file could not be opened: %m");
	else if (!S_ISREG(status.st_mode))
		reject(&result, "the result is not a regular file");
	else if ((result.length = status.st_size) == 0)
		reject(&result, "the file is empty");
	else if (IsXLogFileName(name))
		validate_segment(file, name, cluster, whole, &result);
	else if (whole && IsTLHistoryFileName(name))
		validate_history(path, name, &result);
	if (file >= 0)
		close(file);
	return result;
}

Validation
restore_validate(const char *path, const char *name, const DataDirectory *cluster)
{
	return validate_file(path, name, cluster, true);
}

bool
restore_server_has_whole(const char *name, const DataDirectory *cluster)
{
	char path[MAXPGPATH];

	join_path_components(path, XLOGDIR, name);
	return cluster->called_by_server &&
		   restore_validate(path, name, cluster).soundness == FILE_SOUND;
}

Validation
restore_validate_identity(const char *path, const char *name, const DataDirectory *cluster)
{
	return validate_file(path, name, cluster, false);
}
