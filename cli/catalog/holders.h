/*
 * holders.h
 *	  The holders: all that keeps VACUUM from making the cluster younger.
 */
#ifndef UPKEEP_CATALOG_HOLDERS_H
#define UPKEEP_CATALOG_HOLDERS_H

#include "catalog/ages.h"

/* A holder older than this is worth a warning, unless the user says otherwise. */
#define DEFAULT_MAX_HOLDER_AGE 50000000

/* How long pg_terminate_backend is to wait for the process to end. */
#define TERMINATE_WAIT_MILLISECONDS 5000

/* Holders of one age are ranked in this order, which puts causes before their effects. */
typedef enum HolderKind
{
	HOLDER_PREPARED,
	HOLDER_PHYSICAL_SLOT,
	HOLDER_LOGICAL_SLOT,
	HOLDER_SESSION,
	HOLDER_STANDBY,
	HOLDER_SETTING,
	HOLDER_TEMPORARY,
	HOLDER_ORPHAN
} HolderKind;

typedef struct Holder
{
	HolderKind kind;
	const char *name;	  /* the slot, transaction, process ID, setting or temporary schema */
	const char *database; /* or NULL */
	int pid;			  /* of the process behind it, or UNKNOWN */
	int64 xid_age;
	int64 table_xid_age; /* the same, leaving out what it holds only in catalogs */
	double seconds;		 /* for which it has held that age at least, or UNKNOWN */
	int64 mxid_age;		 /* of temporary tables, and 0 for the rest */
	int64 gain;			 /* in transaction IDs, once those ranked above it are gone too */
	bool is_distributed; /* a prepared transaction that Citus may have committed elsewhere */

	/* All printable. */
	const char *description;
	const char *instruction; /* where to run the command, and at what price */
	const char *command;
	bool only_looks; /* no safe command removes it, and this one shows more */
} Holder;

typedef struct HolderList
{
	Holder *items;
	int count;
	bool is_incomplete; /* some kind could not be read */
} HolderList;

/* Reads all kinds but temporary tables, which temporary.h adds for each database. */
extern HolderList read_holders(const Server *server, Omissions *omissions);

/* Puts the oldest first, and works out the gains.  Call this once the list is complete. */
extern void rank_holders(HolderList *holders, const Ages *ages);

/* Whether ending this process now would leave temporary tables that nobody can drop. */
extern bool must_outlive_emergency(const HolderList *holders, const Ages *ages, int pid);

/* The age at which a holder keeps the dead rows of a table, or 0 if it does not. */
extern int64 holder_age_for(const Holder *holder, const char *database, bool is_catalog,
							bool is_shared);

extern bool is_slot(const Holder *holder);
extern bool is_temporary_table(const Holder *holder);
extern const char *holder_kind_name(HolderKind kind);
extern void print_holder(const Holder *holder, int rank);

#endif
