/*
 * fetch.h
 *	  One attempt at one archived file.
 */
#ifndef UPKEEP_RESTORE_FETCH_H
#define UPKEEP_RESTORE_FETCH_H

#include "data_directory.h"
#include "options.h"
#include "validate.h"

/* These leave room in a path buffer for what we add. */
#define RESTORE_MAX_NAME_LENGTH 64
#define RESTORE_MAX_PATH_LENGTH (MAXPGPATH - 64)

#define FETCH_ACCEPT_UNFINISHED 0x01
#define FETCH_FLUSH 0x02 /* spare the server's fsync the wait */

typedef enum FetchOutcome
{
	FETCH_PUBLISHED,
	FETCH_ABSENT,
	FETCH_FAILED,
	FETCH_STOPPED /* by a signal to us */
} FetchOutcome;

typedef struct FetchResult
{
	FetchOutcome outcome;
	bool unfinished;
	bool wrong_file; /* the command delivered something that is not the segment at all */
	bool disk_full;
	bool not_started;
	uint32 segment_size;			  /* of a published segment */
	char reason[RESTORE_REASON_SIZE]; /* if it failed or is unfinished */
} FetchResult;

/* Whether no shell, however deeply nested or quoted, gives any of the text a meaning. */
extern bool restore_is_plain_word(const char *text);

/* Leaves a validated file at the destination, or else nothing at all. */
extern FetchResult restore_fetch(const RestoreOptions *options, const DataDirectory *cluster,
								 const char *name, const char *destination, int flags);

#endif
