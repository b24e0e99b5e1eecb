/*
 * spool.h
 *	  The spool's directory, and the conversation with the fetcher that owns it.
 */
#ifndef UPKEEP_RESTORE_SPOOL_H
#define UPKEEP_RESTORE_SPOOL_H

#include "data_directory.h"
#include "options.h"

#define SPOOL_NAME_SIZE 28

typedef enum SpoolRequestKind
{
	SPOOL_WANT,	  /* answered by one byte, once the segment is not being fetched any more */
	SPOOL_SERVED, /* the server got it, one way or the other: fetch what follows */
	SPOOL_QUIT	  /* answered by closing the connection, once the space is free */
} SpoolRequestKind;

/* The text of the command follows it. */
typedef struct SpoolRequest
{
	uint64 identity;
	uint32 kind;
	char name[SPOOL_NAME_SIZE];
} SpoolRequest;

/* The asking side. */
typedef struct SpoolLink
{
	const RestoreOptions *options;
	const DataDirectory *cluster;
	bool wanted; /* fetching ahead would help this kind of request */
	int socket;	 /* -1 without a fetcher */
} SpoolLink;

extern SpoolLink restore_spool_connect(const RestoreOptions *options, const DataDirectory *cluster);
extern bool restore_spool_take(SpoolLink *link, int limit_ms);
extern bool restore_spool_report_served(SpoolLink *link);
extern void restore_spool_discard(SpoolLink *link);

/* The fetcher's side. */
typedef struct SpoolOwnership
{
	int lock;
	int listener;
} SpoolOwnership;

extern bool restore_spool_create(SpoolOwnership *ownership);
extern bool restore_spool_remove(void);
extern void restore_spool_remove_if_abandoned(void);

#endif
