/*
 * ages.h
 *	  How near the cluster is to each of the three limits that stop writes.
 */
#ifndef UPKEEP_AGES_H
#define UPKEEP_AGES_H

#include "common/server.h"

/* At this age the server stops assigning transaction IDs, or multixact IDs. */
#define STOP_AGE (INT64CONST(0x7FFFFFFF) - 3000000)

/* Where members have 32-bit offsets.  The server keeps a file free, and we count whole files. */
#define MEMBER_SLACK 200000
#define MEMBER_LIMIT (INT64CONST(0x100000000) - MEMBER_SLACK)

/* Beyond about this many members the server forces autovacuums, even if it has no limit. */
#define MEMBERS_DUE (MEMBER_LIMIT / 2)

/* No count reaches this, so only what prints a limit has to tell it from others. */
#define NO_LIMIT PG_INT64_MAX

/* Where rescue stops on a server that lets autovacuum wait for longer than this. */
#define OLDEST_DEFAULT_TARGET 500000000

typedef struct Database
{
	Oid oid;
	const char *name;
	int64 xid_age;
	int64 mxid_age;
	bool is_invalid; /* DROP DATABASE was interrupted; the server leaves it out of its limits */
	bool allows_connections;
	bool may_connect;
} Database;

typedef struct Ages
{
	double read_at;
	uint32 next_xid;
	uint32 next_mxid;
	Database *databases; /* oldest first */
	int database_count;

	/* Of the oldest valid database. */
	int64 xid_age;
	int64 mxid_age;

	int64 members; /* UNKNOWN until read_members, and if that fails */
	bool members_estimated;
	int64 member_limit; /* MEMBER_LIMIT or NO_LIMIT */
} Ages;

extern bool try_read_ages(const Server *server, Ages *ages, const char **error);
extern Ages read_ages(const Server *server);
extern void read_members(Server *server, Ages *ages);

/* Whether there is a limit on members, and no telling how near it is. */
extern bool is_member_space_unknown(const Ages *ages);

/* The share of the limit that so many members are, or just their number if there is none. */
extern const char *format_members(const Ages *ages, int64 members);

/* What the server has run out of, in words, or NULL. */
extern const char *exhausted_resource(const Ages *ages);

/* Connects, or returns NULL.  It notes a gap unless the database is closed to everyone. */
extern PGconn *visit_database(Server *server, const Database *database);

/* The same, for a caller that must know what was in the way. */
extern Dialed attempt_visit(Server *server, const Database *database);

/* Why nobody can connect, and what freezes the database then, or NULL if it is open. */
extern const char *closed_database_note(const Database *database);

#endif
