/*
 * compression.h
 *	  Compresses a process's page images for as long as it has had to wait for WAL.
 */
#ifndef UPKEEP_COMPRESSION_H
#define UPKEEP_COMPRESSION_H

#include "access/xlogdefs.h"

typedef struct Compression
{
	int method; /* WAL_COMPRESSION_NONE if there is nothing to do */
	int server_method;
	bool is_on;
	int64 credit;
	int64 *images; /* counts those that were written with compression on */
	int64 images_at_start;

	/* As of the last poll. */
	int64 polled_at;
	XLogRecPtr flushed;
	long sleeps;
	uint32 brake_pauses;
} Compression;

extern void compression_begin(Compression *compression, int64 *images);

/*
 * Turns compression on or off, after each page.  It takes no lock.  The caller gives the number of
 * the brake's pauses in all processes, and says whether the server may have paused since the last
 * poll.
 */
extern void compression_poll(Compression *compression, uint32 brake_pauses, bool may_have_paused);

/* For after a sleep that had nothing to do with WAL. */
extern void compression_skip_interval(Compression *compression);

/* Puts the server's own setting back, until a poll finds enough credit. */
extern void compression_stop(Compression *compression);

#endif
