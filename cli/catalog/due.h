/*
 * due.h
 *	  Whether a table is due for a vacuum or an analysis by autovacuum's rule, and how
 *	  far it is from each threshold.
 */
#ifndef UPKEEP_CATALOG_DUE_H
#define UPKEEP_CATALOG_DUE_H

#include "catalog/ages.h"
#include "catalog/tables.h"

/* The reasons for a vacuum come first, in the order of their urgency. */
typedef enum DueReason
{
	DUE_XID_AGE,
	DUE_MULTIXACT_AGE,
	DUE_DEAD_ROWS,
	DUE_INSERTS,
	DUE_CHANGES, /* for an analysis */
	DUE_REASONS
} DueReason;

/* It fires when the amount exceeds the threshold. */
typedef struct Trigger
{
	int64 amount;
	int64 threshold;	 /* UNKNOWN if it is switched off, or does not apply */
	const char *setting; /* the one that contributes most to the threshold */
	double setting_value;
	bool is_own; /* that setting is a storage parameter, and not the server's */
} Trigger;

/* Autovacuum judges a table and its TOAST table each by itself. */
typedef struct Dueness
{
	Trigger triggers[DUE_REASONS];
	bool is_switched_off;	/* by its autovacuum_enabled, which nothing here takes into account */
	bool has_lost_counters; /* it may have rows, and the amounts of rows are then too low */
} Dueness;

typedef struct TableDueness
{
	Dueness heap;
	Dueness toast;
	bool lacks_statistics;	/* it was never vacuumed or analyzed */
	double analyzed_at;		/* seconds since 1970, or UNKNOWN */
	double autoanalyzed_at; /* the same, for autovacuum's analyses alone */
} TableDueness;

/*
 * Returns one element for each of the tables, which are of the connection's database.
 * No trigger applies to a table without storage, or to one that was dropped
 * meanwhile.  On failure it returns NULL and a printable error.  Member space lowers
 * the threshold for multixacts only if read_members was called for the ages.
 */
extern TableDueness *read_dueness(const Server *server, PGconn *connection, const Ages *ages,
								  const Table *tables, int count, const char **error);

extern bool has_fired(const Trigger *trigger);

/* Unlike autovacuum, these take a table with lost counters for due. */
extern bool is_vacuum_due(const Dueness *dueness);
extern bool is_analysis_due(const Dueness *dueness);

/* The most urgent reason for a vacuum that has fired, or else the one nearest to firing. */
extern DueReason nearest_reason(const Dueness *dueness);

/* "dead rows", and so on. */
extern const char *due_reason_name(DueReason reason);

#endif
