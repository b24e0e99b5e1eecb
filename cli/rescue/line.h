/*
 * line.h
 *	  The arithmetic of a rescue: which IDs must be frozen next.  Nothing here talks
 *	  to the server.
 */
#ifndef UPKEEP_RESCUE_LINE_H
#define UPKEEP_RESCUE_LINE_H

#include "catalog/holders.h"

/*
 * A line is a pair of IDs, and whatever is older than either is "behind" it.  It
 * holds IDs and not ages, so that it stays put while the server takes writes.
 */
typedef struct Line
{
	uint32 xid;
	uint32 mxid;
} Line;

/* The ages at which a rescue is done. */
typedef struct Target
{
	int64 xid_age;
	int64 mxid_age;
} Target;

/* The share of member space at which it is done: a little under what forces autovacuums. */
extern int64 target_members(const Ages *ages);

/* The line for the target itself, and the line that leaves room for so many more IDs. */
extern Line goal_line(const Ages *ages, Target target);
extern Line milestone(const Ages *ages, Target target, int64 room);

/* Moves a line back to the oldest holder, since no VACUUM can get a table past that. */
extern Line reachable_line(const Ages *ages, const HolderList *holders, Line line);

extern int64 line_mxid_age(const Ages *ages, Line line);
extern bool is_behind(const Ages *ages, int64 xid_age, int64 mxid_age, Line line);
extern bool is_database_behind(const Ages *ages, const Database *database, Line line);
extern bool is_any_database_behind(const Ages *ages, Line line);

/* The test of is_behind in SQL, for the row of pg_class that has this alias. */
extern const char *behind_condition(const char *alias, Line line);

#endif
