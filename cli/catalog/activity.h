/*
 * activity.h
 *	  The vacuums that are running on the server.
 */
#ifndef UPKEEP_CATALOG_ACTIVITY_H
#define UPKEEP_CATALOG_ACTIVITY_H

#include "client/server.h"

/* The phases of pg_stat_progress_vacuum that make up a round. */
#define PHASE_SCANNING "scanning heap"
#define PHASE_INDEXES "vacuuming indexes"
#define PHASE_FINISHING "vacuuming heap"

/* For another role's vacuum, an unprivileged role sees only the process and the database. */
typedef struct RunningVacuum
{
	int pid;
	const char *database;
	bool is_autovacuum;
	bool prevents_wraparound;
	Oid relation;	   /* or InvalidOid */
	const char *phase; /* or NULL */
	int64 pages;
	int64 scanned_pages;
	double seconds;
	int64 finished_pages; /* by the second pass over the heap */
	int64 index_rounds;
	int64 indexes; /* in this phase; this and the next are UNKNOWN before PostgreSQL 17 */
	int64 finished_indexes;
	int64 dead_items; /* in this round */
} RunningVacuum;

typedef struct Activity
{
	RunningVacuum *items;
	int count;
	const char *error; /* why there are none, or NULL */
} Activity;

extern Activity read_activity(const Server *server);
extern const RunningVacuum *find_vacuum(const Activity *activity, int pid);
extern bool is_in_phase(const RunningVacuum *vacuum, const char *phase);
extern const char *describe_vacuum_kind(const RunningVacuum *vacuum);
extern const char *describe_vacuum_progress(const RunningVacuum *vacuum);

#endif
