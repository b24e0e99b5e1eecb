/*
 * activity.h
 *	  The vacuums that are running on the server.
 */
#ifndef UPKEEP_CATALOG_ACTIVITY_H
#define UPKEEP_CATALOG_ACTIVITY_H

#include "client/server.h"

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
} RunningVacuum;

typedef struct Activity
{
	RunningVacuum *items;
	int count;
	const char *error; /* why there are none, or NULL */
} Activity;

extern Activity read_activity(const Server *server);
extern const RunningVacuum *find_vacuum(const Activity *activity, int pid);
extern const char *describe_vacuum_kind(const RunningVacuum *vacuum);
extern const char *describe_vacuum_progress(const RunningVacuum *vacuum);

#endif
