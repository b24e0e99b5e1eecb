/*
 * validate.h
 *	  Whether a fetched file is the one that was asked for, and sound.
 */
#ifndef UPKEEP_RESTORE_VALIDATE_H
#define UPKEEP_RESTORE_VALIDATE_H

#include "data_directory.h"

#define RESTORE_REASON_SIZE 256

typedef enum Soundness
{
	FILE_SOUND,
	FILE_UNFINISHED, /* a segment that was copied while it was being written */
	FILE_UNUSED,	 /* one that was made or recycled, and then never written */
	FILE_UNSOUND
} Soundness;

typedef struct Validation
{
	Soundness soundness;
	bool right_segment; /* whatever else is wrong, it begins as the named segment does */
	uint32 segment_size;
	int64 length;		/* of the file, which only for an unfinished segment may fall short */
	uint32 records_end; /* the offset up to which the records are whole and sound */
	uint64 address;		/* that the first page claims */
	char reason[RESTORE_REASON_SIZE]; /* unless it is sound */
} Validation;

extern bool restore_is_segment_name(const char *name);

/* Reads the whole file. */
extern Validation restore_validate(const char *path, const char *name,
								   const DataDirectory *cluster);

/* Validates the server's own copy, which it turns to when it is told that a file is absent. */
extern bool restore_server_has_whole(const char *name, const DataDirectory *cluster);

/* Looks only at the size and the first page header of a segment. */
extern Validation restore_validate_identity(const char *path, const char *name,
											const DataDirectory *cluster);

#endif
