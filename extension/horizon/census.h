/*
 * census.h
 *	  The oldest tables of the current database, read from the catalog.
 */
#ifndef UPKEEP_CENSUS_H
#define UPKEEP_CENSUS_H

#include "datatype/timestamp.h"

#define MAX_WITNESSES 1024

/* XIDs and multixact IDs are treated alike, as positions on a circle. */
typedef enum Counter
{
	COUNTER_XID,
	COUNTER_MULTIXACT,
	COUNTERS
} Counter;

static inline bool
is_before(uint32 position, uint32 other)
{
	return (int32) (position - other) < 0;
}

/* One of the oldest tables.  For as long as its position stays, the horizon cannot pass it. */
typedef struct Witness
{
	Oid table;
	uint32 position; /* its relfrozenxid or relminmxid, when last read */
} Witness;

typedef struct Witnesses
{
	uint32 floor; /* no table outside the list, present or future, holds anything before this */
	int count;
	Witness list[MAX_WITNESSES]; /* the oldest comes last */
} Witnesses;

/* What one scan of pg_class found. */
typedef struct Census
{
	TimestampTz taken_at;
	int64 rows;
	bool trusted; /* no position was in the future */
	Witnesses witnesses[COUNTERS];
} Census;

/* What a database's row in pg_database says. */
typedef struct DatabaseRow
{
	uint32 horizon[COUNTERS];
	TransactionId row_version; /* the row's xmin, which an update in place keeps */
} DatabaseRow;

extern void census_take(Census *census);
extern void census_read_bounds(uint32 *oldest_running, uint32 *next);
extern Witness census_read_table(Oid table, Counter counter);
extern bool census_read_database(Oid database, DatabaseRow *result);
extern void census_replace_oldest(Witnesses *witnesses, Witness current);

#endif
