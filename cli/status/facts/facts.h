/*
 * facts.h
 *	  What status has read from the server.  gather.c fills it in, and the other
 *	  files only read it.
 */
#ifndef UPKEEP_STATUS_FACTS_H
#define UPKEEP_STATUS_FACTS_H

#include "catalog/activity.h"
#include "catalog/holders.h"
#include "catalog/tables.h"

/* Whether vacuum and rescue would find the engine. */
typedef enum Availability
{
	AVAILABILITY_NONE,
	AVAILABILITY_OFF, /* by --engine or by pg_upkeep.enabled */
	AVAILABILITY_LOADABLE,
	AVAILABILITY_LOADED
} Availability;

/* Where the server's counters stood at one moment. */
typedef struct Reading
{
	double at; /* or 0 for none */
	uint32 next_xid;
	uint32 next_mxid;
} Reading;

typedef struct Standby
{
	bool is_streaming;
	int64 lag_bytes;
	double lag_seconds;
	const char *recovery_prefetch; /* the server's own, or NULL before it had one */

	/* These are from pg_upkeep's prefetcher.  The state is NULL if no database has its view. */
	const char *prefetch_state;
	int64 distance_bytes;
	int64 blocks_seen;
	int64 blocks_requested;
	int64 reads_issued;
} Standby;

typedef struct Facts
{
	const Server *server;
	const char *error; /* why the facts are incomplete and must not be judged, or NULL */
	const char *hint;
	Omissions omissions;
	Availability engine;

	Ages ages;
	bool *has_tables;		/* for each of ages.databases, whether its tables were read */
	const Database *unread; /* a database whose tables are unknown through a failure, or NULL */
	TableList tables;
	HolderList holders; /* ranked */
	Standby standby;	/* only if the server is one */

	/* Rates come from these pairs of readings. */
	Reading first_reading;
	Reading last_reading;
	Activity first_activity;
	Activity last_activity;
	double activity_seconds; /* between the two */

	/* These are read only where the predicates below hold, and otherwise keep their zeros. */
	int64 ring_kilobytes; /* vacuum_buffer_usage_limit */
	bool has_fsync;
	bool lacks_prefetcher;
} Facts;

/* Whether stock VACUUM has a large table to work on, so that the size of its ring matters. */
extern bool does_ring_matter(const Facts *facts);

/* Whether replay is behind on a standby that could run the prefetcher. */
extern bool does_prefetch_matter(const Facts *facts);

extern Reading reading_of(const Ages *ages);
extern int64 pages_to_bytes(const Facts *facts, int64 pages);
extern int64 database_members(const Facts *facts, const Database *database);
extern const char *availability_name(Availability engine);

#endif
