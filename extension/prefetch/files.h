/*
 * files.h
 *	  Open files, and what the kernel has cached of them.
 */
#ifndef UPKEEP_PREFETCH_FILES_H
#define UPKEEP_PREFETCH_FILES_H

#include "storage/buf_internals.h"

typedef struct OpenFile
{
	int descriptor; /* -1 if it could not be opened */
	off_t size;
	char *mapping; /* only for mincore(), and never read; may be NULL */
} OpenFile;

#define CLOSED_FILE ((OpenFile) {.descriptor = -1})

extern OpenFile prefetch_file_open(const char *path);
extern void prefetch_file_close(OpenFile *file);

/* Returns false when in doubt.  The length is at most MAX_READ_BYTES. */
extern bool prefetch_file_is_cached(const OpenFile *file, off_t offset, int length);

/* Starts the read, without waiting for it.  The length is at most MAX_READ_BYTES. */
extern void prefetch_file_read(const OpenFile *file, off_t offset, int length);

/* The file that holds a block.  It is valid until the next call. */
extern const OpenFile *prefetch_data_file(const BufferTag *tag);
extern void prefetch_close_data_files(void);

static inline off_t
offset_in_file(const BufferTag *tag)
{
	return (off_t) (tag->blockNum % RELSEG_SIZE) * BLCKSZ;
}

#endif
