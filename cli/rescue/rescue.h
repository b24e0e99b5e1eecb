/*
 * rescue.h
 *	  pg_upkeep rescue: from a server that refuses writes to one at a safe age.
 *
 * rescue.c reads the command line and takes the steps in order, diagnosis.c
 * deals with what holds the horizon, milestones.c chooses and runs the work, and
 * verdict.c reads the ages again and names what is left.
 *
 * Nothing here takes a transaction ID, and nothing is kept between runs: the
 * ages in the catalog say what is still to do.
 */
#ifndef UPKEEP_RESCUE_H
#define UPKEEP_RESCUE_H

#include "common/holders.h"
#include "common/runner.h"

/* A holder that the user told us to remove. */
typedef struct Removal
{
	int option;
	const char *name;
} Removal;

enum
{
	OPTION_DROP_SLOT = FIRST_LONG_OPTION,
	OPTION_ROLLBACK_PREPARED,
	OPTION_TERMINATE,
	OPTION_CANCEL_AUTOVACUUM,
	OPTION_DRY_RUN,
	OPTION_TARGET_AGE
};

typedef struct RescueSettings
{
	CommonOptions common;
	Budget budget;	  /* workers may be UNKNOWN */
	int64 target_age; /* or UNKNOWN */
	Removal *removals;
	int removal_count;
	bool cancel_autovacuum;
	bool dry_run;
	bool quiet;
	bool verbose;
} RescueSettings;

/*
 * Whatever is older than either of these IDs is behind.  They are IDs and not
 * ages, so that the line stays put while the server takes writes.
 */
typedef struct Line
{
	uint32 xid;
	uint32 mxid;
} Line;

/* One table's own storage, or its TOAST table, that this run has had a go at. */
typedef struct Attempt
{
	Oid database;
	Oid relation;
	const Task *task;
} Attempt;

typedef struct Rescue
{
	RescueSettings settings;
	Server server;
	SessionPlan sessions;
	Runner *runner;
	double started_at;

	Ages ages; /* the latest */
	HolderList holders;
	int64 target_xid_age;
	int64 target_mxid_age;
	bool writes_refused;
	Line goal; /* as of the last round of work */

	Attempt *attempts; /* sorted between rounds */
	int attempt_count;
} Rescue;

/* diagnosis.c */
extern void describe_danger(const Rescue *rescue);
extern void find_holders(Rescue *rescue);
extern bool remove_named_holders(Rescue *rescue);
extern int print_holders_behind(const Rescue *rescue, Line line, const char *heading);

/* milestones.c */
extern void refresh_ages(Rescue *rescue);
extern Line first_milestone(const Rescue *rescue);
extern Line goal_line(const Rescue *rescue);
extern bool is_behind(const Rescue *rescue, int64 xid_age, int64 mxid_age, Line line);
extern bool is_database_behind(const Rescue *rescue, const Database *database, Line line);
extern bool is_any_database_behind(const Rescue *rescue, Line line);
extern Line reachable_line(const Rescue *rescue, Line line);
extern bool read_tables_behind(Rescue *rescue, const Database *database, Line line,
							   TableList *tables);
extern const Attempt *find_attempt(const Rescue *rescue, const Database *database, Oid relation);
extern void print_milestones(Rescue *rescue);
extern void pass_milestones(Rescue *rescue);

/* verdict.c */
extern void refresh_limits(const Rescue *rescue);
extern void watch_for_writes(void *rescue);
extern bool note_if_closed(Server *server, const Database *database);
extern void wait_for_autovacuum(Rescue *rescue);
extern int give_verdict(Rescue *rescue);

#endif
