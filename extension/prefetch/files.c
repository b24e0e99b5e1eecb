/*
 * files.c
 *	  Open files, and what the kernel has cached of them.
 *
 * The storage manager would keep descriptors until it is told that a relation
 * has gone, which nobody tells a process without a database.  We open files by
 * name and close them soon.  Any of them may be missing or shrink at any time.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/fd.h"

#include "compat/files.h"
#include "compat/prefetch.h"
#include "prefetch/files.h"
#include "prefetch/plan.h"

/* Every server process is sure to be allowed more open files than this. */
#define MAX_DATA_FILES 32

#define SMALLEST_PAGE_SIZE 4096

/* Linux silently cuts advice short at the device's limit, which is rarely below this size. */
#define SURE_ADVICE_BYTES (128 * 1024)

static struct
{
	BufferTag tag;
	OpenFile file;
} data_files[MAX_DATA_FILES];

static int data_file_count;
static int next_to_replace;

OpenFile
prefetch_file_open(const char *path)
{
	OpenFile file = {.descriptor = BasicOpenFile(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
	struct stat status;

	if (file.descriptor < 0)
		return CLOSED_FILE;
	if (fstat(file.descriptor, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
	{
		prefetch_file_close(&file);
		return file;
	}
	file.size = status.st_size;
	file.mapping = mmap(NULL, file.size, PROT_READ, MAP_SHARED, file.descriptor, 0);
	if (file.mapping == MAP_FAILED)
		file.mapping = NULL;

	/* The kernel is to read what we ask for, and make no guesses of its own. */
	advise_kernel(file.descriptor, 0, 0, RANDOM);
	return file;
}

void
prefetch_file_close(OpenFile *file)
{
	if (file->mapping != NULL)
		munmap(file->mapping, file->size);
	if (file->descriptor >= 0)
		close(file->descriptor);
	*file = CLOSED_FILE;
}

/* This asks mincore().  A non-blocking read would tell too, but would start a small read. */
bool
prefetch_file_is_cached(const OpenFile *file, off_t offset, int length)
{
	unsigned char resident[MAX_READ_BYTES / SMALLEST_PAGE_SIZE + 1];
	long page_size = sysconf(_SC_PAGESIZE);
	off_t start = offset - offset % page_size;
	off_t end = offset + length;

	Assert(length <= MAX_READ_BYTES);
	if (file->mapping == NULL || end > file->size ||
		mincore(file->mapping + start, end - start, (void *) resident) != 0)
		return false;
	for (int page = 0; start + page * page_size < end; page++)
		if (!(resident[page] & 1))
			return false;
	return true;
}

void
prefetch_file_read(const OpenFile *file, off_t offset, int length)
{
	Assert(length <= MAX_READ_BYTES);
	advise_kernel(file->descriptor, offset, length, WILLNEED);
	if (length > SURE_ADVICE_BYTES)
		advise_kernel(file->descriptor, offset + SURE_ADVICE_BYTES, length - SURE_ADVICE_BYTES,
					  WILLNEED);
}

static OpenFile
open_data_file(const BufferTag *tag)
{
	char path[MAXPGPATH];

	compat_segment_path(path, BufTagGetRelFileLocator(tag), BufTagGetForkNum(tag), tag->blockNum);
	return prefetch_file_open(path);
}

const OpenFile *
prefetch_data_file(const BufferTag *tag)
{
	int slot;

	for (slot = 0; slot < data_file_count; slot++)
		if (in_same_file(&data_files[slot].tag, tag))
			return &data_files[slot].file;

	if (data_file_count < MAX_DATA_FILES)
		data_files[data_file_count++].file = CLOSED_FILE;
	else
		slot = next_to_replace = (next_to_replace + 1) % MAX_DATA_FILES;
	prefetch_file_close(&data_files[slot].file);
	data_files[slot].tag = *tag;
	data_files[slot].file = open_data_file(tag);
	return &data_files[slot].file;
}

void
prefetch_close_data_files(void)
{
	while (data_file_count > 0)
		prefetch_file_close(&data_files[--data_file_count].file);
}
