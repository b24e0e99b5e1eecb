/*
 * state.h
 *	  What the scheduler's processes and views share.  One lock protects all of it.
 */
#ifndef UPKEEP_SCHEDULER_STATE_H
#define UPKEEP_SCHEDULER_STATE_H

#include "datatype/timestamp.h"
#include "port/atomics.h"
#include "storage/lwlock.h"

#include "scheduler/policy.h"
#include "vacuum/engine.h"

#define SHOWN_QUEUE_SIZE 1024
#define HISTORY_SIZE 512
#define MESSAGE_SIZE 192
#define REASON_SIZE 1024
#define REPORTS_BYTES 65536

/* The first slot is the inspector's, and the others are for jobs. */
#define SLOTS 17
#define INSPECTOR_SLOT 0

/* A TOAST table goes by the name of the table that owns it. */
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

typedef struct Message
{
	char text[MESSAGE_SIZE];
	int error_code;
	bool may_quote_data; /* so that not everybody may read the text */
} Message;

typedef struct QueueEntry
{
	Target target;
	Need need; /* without a reason, the entry only remembers the last vacuum */
	LastVacuum last;
	TimestampTz due_since;
	bool seen; /* by the current inspection of its database */
	bool running;

	/* Since the table's last complete job. */
	bool was_locked;
	int times_given_way;
	int failures;
	TimestampTz retry_at;
	Message last_error;
} QueueEntry;

typedef enum Outcome
{
	OUTCOME_FAILED,
	OUTCOME_DONE,
	OUTCOME_GAVE_WAY,
	OUTCOME_STOPPED,

	/* These two leave no history. */
	OUTCOME_LOCKED,
	OUTCOME_NOT_DUE
} Outcome;

typedef struct Job
{
	Target target;
	Need need;
	LastVacuum last;
	int times_given_way;
	TimestampTz started_at;
	bool freezing; /* it is at work against wraparound, and gives way to no stranger */

	TimestampTz finished_at;
	Outcome outcome;
	bool vacuumed;
	bool analyzed;
	bool found_large_tables; /* of an inspector */
	EngineTotals totals;
	Message message;
} Job;

typedef struct Slot
{
	uint64 ticket; /* 0 if free; a worker with another one is left from an earlier launcher */
	pid_t pid;	   /* set and cleared by the worker */
	Job job;	   /* of an inspector, only the database and what it found */

	/* Why the launcher has cancelled the worker, if it has. */
	bool cancelled;
	Outcome cancel_outcome;
	Message cancel_reason;

	/* From the launcher.  Read without the lock, and possibly with a buffer's. */
	pg_atomic_uint32 cost_delay_microseconds;
	pg_atomic_uint32 cost_limit;
} Slot;

typedef struct Status
{
	bool has_launcher;
	bool enabled;
	char reason[REASON_SIZE]; /* empty unless something keeps the scheduler from working */
	int64 tables_due;
} Status;

typedef struct SchedulerState
{
	LWLock *lock;
	Status status;
	uint64 tickets;
	Slot slots[SLOTS];
	uint64 jobs_recorded;
	Job history[HISTORY_SIZE];

	/* For the view, a copy of the most urgent entries of the launcher's queue. */
	int queue_length;
	QueueEntry queue[SHOWN_QUEUE_SIZE];

	/* A message queue, which needs no lock. */
	uint64 reports[REPORTS_BYTES / sizeof(uint64)];
} SchedulerState;

/* NULL unless the library is preloaded. */
extern SchedulerState *scheduler_state;

static inline void
state_lock(LWLockMode mode)
{
	LWLockAcquire(scheduler_state->lock, mode);
}

static inline void
state_unlock(void)
{
	LWLockRelease(scheduler_state->lock);
}

#endif
