/*
 * facts.h
 *	  What status has read from the server.  The folder gather fills it in, and
 *	  the others only read it.
 */
#ifndef UPKEEP_STATUS_FACTS_H
#define UPKEEP_STATUS_FACTS_H

#include "catalog/activity.h"
#include "catalog/holders.h"
#include "catalog/tables.h"
#include "status/facts/details.h"
#include "status/facts/parameters.h"
#include "status/facts/processes.h"
#include "status/facts/scheduler.h"
#include "status/facts/standby.h"
#include "status/facts/work.h"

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
	Details *details; /* of the notable tables */
	int details_count;
	Parent *parents;
	int parent_count;
	Parameters parameters;
	Scheduler scheduler;
	Work work;

	/* These are read last, at this time by the server's clock. */
	double now;
	Processes processes;
	HolderList holders; /* ranked */
	Standby standby;	/* only if the server is one */

	/* Rates come from these pairs of readings. */
	Reading first_reading;
	Reading last_reading;
	Activity first_activity;
	Activity last_activity;
	double activity_seconds; /* between the two */
} Facts;

/* Finds the notable table that a relation is, or is the TOAST table of.  It may give NULL. */
extern const Details *find_details(const Facts *facts, const char *database, Oid relation);

/* Whether a lock is on this relation of the table's database. */
extern bool is_lock_on(const Lock *lock, const Table *table, Oid relation);

/* Whether a process is a vacuum, or belongs to autovacuum or to our scheduler. */
extern bool does_upkeep(const Facts *facts, int pid);

/* Whether pg_upkeep.scheduler asks for it to run. */
extern bool is_scheduler_wanted(const Facts *facts);

/* The setting that keeps autovacuum from its work, or NULL if none does or the scheduler does it.
 */
extern const char *setting_against_autovacuum(const Facts *facts);

extern bool is_long_overdue(const Facts *facts, int64 xid_age, int64 mxid_age);
/* How long ago a time of the server's was.  UNKNOWN stays so. */
extern double seconds_since(const Facts *facts, double time);

extern int count_failing_tables(const Scheduler *scheduler);
extern Reading reading_of(const Ages *ages);
extern int64 pages_to_bytes(const Facts *facts, int64 pages);
extern int64 database_members(const Facts *facts, const Database *database);
extern const char *availability_name(Availability engine);

#endif
