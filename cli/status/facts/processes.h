/*
 * processes.h
 *	  The server's processes, their locks, and what they were seen to wait for.
 */
#ifndef UPKEEP_STATUS_FACTS_PROCESSES_H
#define UPKEEP_STATUS_FACTS_PROCESSES_H

/* In locks and as a blocker, a prepared transaction has this process ID. */
#define PREPARED_PID 0

/* Of another role's process, an unprivileged role sees neither type, state, leader nor time. */
typedef struct Process
{
	int pid;
	int leader;			  /* its own process ID, unless it is a parallel worker */
	const char *database; /* these four may be NULL */
	const char *role;
	const char *type;
	const char *state;
	bool is_autovacuum;
	double seconds; /* of its transaction, or UNKNOWN */
	int64 xmin_age; /* or UNKNOWN without a snapshot */
	bool writes;	/* it has a transaction ID, and no snapshot that is older */
	int blocker;	/* whose lock a vacuum waits for, or UNKNOWN */
} Process;

/* A lock on a relation.  Weak ones are read only where a vacuum works or replay waits. */
typedef struct Lock
{
	Oid database; /* InvalidOid for a shared catalog */
	Oid relation;
	int pid;
	bool is_granted;
	bool stops_vacuum;
} Lock;

typedef enum WaitKind
{
	WAITS_FOR_PIN,
	WAITS_FOR_LOCK,
	WAITS_FOR_COST_DELAY,
	WAITS_FOR_WAL_RATE,
	WAITS_FOR_REPLICA,
	WAITS_FOR_PACE,
	WAITS_FOR_SNAPSHOT, /* this and the rest are replay's */
	WAITS_FOR_APPLY_DELAY,
	WAITS_FOR_STREAM,
	WAITS_FOR_RETRY,
	WAITS_FOR_ARCHIVE
} WaitKind;
#define WAIT_KIND_COUNT (WAITS_FOR_ARCHIVE + 1)

/* In how many of our looks a vacuum, with its workers, or replay was found in each wait. */
typedef struct Waits
{
	int pid;
	int looks;
	int of[WAIT_KIND_COUNT];
} Waits;

typedef struct Processes
{
	Process *items; /* the oldest transactions first */
	int count;
	Lock *locks;
	int lock_count;
	Waits *waits;
	int waits_count;
} Processes;

extern const Process *find_process(const Processes *processes, int pid);
extern const Process *find_replay(const Processes *processes);

/* The share of our looks, from 0 to 1.  It is 0 if waits are hidden from our role. */
extern double wait_share(const Processes *processes, int pid, WaitKind kind);
extern bool keeps_waiting(const Processes *processes, int pid, WaitKind kind);

extern bool is_idle_in_transaction(const Process *process);

/* Gives a printable phrase, as in "session 7 of ann (idle in transaction for 3 min)". */
extern const char *describe_process(const Processes *processes, int pid);

#endif
