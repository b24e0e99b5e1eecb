/*
 * records.h
 *	  The records that pass between the launcher, its workers and the views.
 */
#ifndef UPKEEP_SCHEDULER_RECORDS_H
#define UPKEEP_SCHEDULER_RECORDS_H

#include "datatype/timestamp.h"

#include "scheduler/policy.h"
#include "vacuum/engine.h"

#define MESSAGE_SIZE 192

/* A table.  The names of a TOAST table are those of the table that owns it. */
typedef struct Target
{
	Oid database;
	Oid table;
	Oid owner; /* the table itself, unless it is a TOAST table */
	Oid owning_role;
	NameData database_name;
	NameData schema_name;
	NameData table_name;
} Target;

/* Why a job did not finish. */
typedef struct Message
{
	char text[MESSAGE_SIZE];
	int error_code;
	bool may_quote_data; /* if so, only superusers get to read the text */
} Message;

typedef enum Outcome
{
	OUTCOME_FAILED,
	OUTCOME_DONE,
	OUTCOME_GAVE_WAY,
	OUTCOME_STOPPED,

	/* A job with one of these outcomes did nothing, and is not put in the history. */
	OUTCOME_LOCKED,
	OUTCOME_NOT_DUE
} Outcome;

/* What a worker takes into account when it judges a table. */
typedef struct Scope
{
	bool consults_maps;			 /* the counters may have been lost, so visibility maps count too */
	TransactionId counted_since; /* if valid, a table this young has lost none of its counts */
	bool counts_shared;			 /* this database answers for the changes in the shared catalogs */
	double closing_cycle;		 /* if a checkpoint is near, the seconds from that to the next */
} Scope;

/* How far the two counters may advance before some table of a database is due for its age. */
typedef struct Leeway
{
	double xids;
	double multixacts;
} Leeway;

/* A worker's task and its result.  An inspector's task is only the target's database. */
typedef struct Job
{
	/* The launcher sets these.  The worker renews them when it judges the table again. */
	Target target;
	Need need;
	LastVacuum last;
	bool freezing; /* it works against wraparound, and gives way only to roles that have a say */

	/* Only the launcher sets these. */
	Scope scope;
	bool only_vacuums; /* the rest has failed, and is not yet to be tried again */
	int max_slowdown;  /* percent, before any effort is added; 0 for no pacing */
	int times_given_way;
	TimestampTz started_at;
	TimestampTz finished_at;

	/* The worker sets these.  The launcher fills in the first two if the worker fails. */
	Outcome outcome;
	Message message;
	bool is_past_vacuum; /* so a failure was not that of a vacuum */
	bool vacuumed;
	bool analyzed;
	EngineTotals totals;		/* they count no table if the server's own vacuum did the work */
	double tolerated_dead_rows; /* as of the vacuum's end; negative if that is unknown */

	/* An inspector sets these. */
	Leeway leeway;
	bool doubts_counters; /* a table is due by its visibility map */
} Job;

#endif
