/*
 * ages.h
 *	  How near the cluster is to each of the three limits that stop writes.
 */
#ifndef UPKEEP_CATALOG_AGES_H
#define UPKEEP_CATALOG_AGES_H

#include "catalog/database.h"

/* At this age the server stops assigning transaction IDs, or multixact IDs. */
#define STOP_AGE (INT64CONST(0x7FFFFFFF) - 3000000)

/*
 * The limit on members where their offsets have 32 bits.  The slack allows for the
 * file that the server keeps free, and for our counting in whole files.
 */
#define MEMBER_SLACK 200000
#define MEMBER_LIMIT (INT64CONST(0x100000000) - MEMBER_SLACK)

/* No count ever reaches this limit, so only code that prints a limit has to test for it. */
#define NO_LIMIT PG_INT64_MAX

/* The default target of rescue is autovacuum_freeze_max_age, but no more than this. */
#define OLDEST_DEFAULT_TARGET 500000000

typedef struct Ages
{
	double read_at;
	uint32 next_xid;
	uint32 next_mxid;
	Database *databases; /* oldest first */
	int database_count;

	/* The highest ages of any valid database. */
	int64 xid_age;
	int64 mxid_age;

	int64 members; /* UNKNOWN until read_members, and if that fails */
	bool members_estimated;
	int64 member_limit; /* MEMBER_LIMIT or NO_LIMIT */
} Ages;

extern bool try_read_ages(const Server *server, Ages *ages, const char **error);
extern Ages read_ages(const Server *server);
extern void read_members(const Server *server, Ages *ages, Omissions *omissions);

/*
 * Beyond the first number of members the server forces autovacuums, even if it has no
 * limit.  From the second on, it does so for every table that has a multixact.
 */
extern int64 members_due(const Ages *ages);
extern int64 members_urgent(const Ages *ages);

/* Whether the server limits members, and we could not find out how many are in use. */
extern bool is_member_space_unknown(const Ages *ages);

/* Formats a number of members as a share of the limit, or as a count if there is no limit. */
extern const char *format_members(const Ages *ages, int64 members);

extern bool is_at_stop_limit(int64 age);
extern bool are_members_exhausted(const Ages *ages);
extern bool are_writes_refused(const Ages *ages);

/* While writes are refused, these name what the server has run out of. */
extern const char *exhausted_resource(const Ages *ages);
extern const char *describe_refusal_of_writes(const Ages *ages);

/* Whether these ages make the server start an anti-wraparound autovacuum. */
extern bool is_overdue(const Server *server, int64 xid_age, int64 mxid_age);

/*
 * Whether a database refuses connections, as template0 does, and is not yet old enough
 * for autovacuum.  Nobody can freeze it now, and the server will in good time.
 */
extern bool must_await_autovacuum(const Server *server, const Ages *ages, const Database *database);

#endif
