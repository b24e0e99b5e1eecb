/*
 * fetch.h
 *	  One attempt at one archived file.
 */
#ifndef UPKEEP_RESTORE_FETCH_H
#define UPKEEP_RESTORE_FETCH_H

#include "data_directory.h"
#include "options.h"
#include "validate.h"

/* After a crash the server removes the files in pg_wal whose names begin with "xlogtemp.". */
#define FETCH_TEMPORARY_PREFIX "xlogtemp.upkeep."

typedef enum FetchOutcome
{
	FETCH_DELIVERED,
	FETCH_INCOMPLETE, /* an unfinished or unused segment, which may be the archive's end */
	FETCH_ABSENT,
	FETCH_FAILED,
	FETCH_TIMED_OUT,
	FETCH_NOT_STARTED,
	FETCH_STOPPED /* by a signal to us */
} FetchOutcome;

typedef struct Fetch
{
	FetchOutcome outcome;
	int exit_code;
	bool disk_full;
	bool wrong_file; /* the command succeeded, but with something that is not the segment */
	Validation file; /* all zero if the command left none */
	char reason[RESTORE_REASON_SIZE]; /* unless it was delivered whole, or is absent */
	const char *hint;				  /* for a failure, or NULL */
	char path[MAXPGPATH];			  /* of the temporary file */
} Fetch;

/* Runs the command for a temporary file beside the destination.  A limit of 0 is none. */
extern Fetch restore_fetch(const RestoreOptions *options, const DataDirectory *cluster,
						   const char *name, const char *destination, int limit_ms);

/* Each fetch ends with one of these.  A short segment is padded as it is published. */
extern void restore_fetch_publish(const Fetch *fetch, const char *destination);
extern void restore_fetch_discard(const Fetch *fetch);

#endif
