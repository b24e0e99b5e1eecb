/*
 * brake.h
 *	  Says how long a process should pause to spare standbys, archives and pg_wal.
 */
#ifndef UPKEEP_BRAKE_H
#define UPKEEP_BRAKE_H

#include "port/atomics.h"

#define MAX_DISREGARDED_STANDBYS 32

/* The time by which all the WAL that was charged to it is paid for, at pg_upkeep.max_wal_rate. */
typedef struct WalClock
{
	pg_atomic_uint64 paid_until;
} WalClock;

/* What the processes of one vacuum share. */
typedef struct BrakeShared
{
	WalClock own_clock;
	WalClock *common_clock;						 /* takes its place, unless NULL */
	pid_t disregarded[MAX_DISREGARDED_STANDBYS]; /* WAL senders, as of the vacuum's start */
} BrakeShared;

typedef struct Brake Brake;

/*
 * Processes that use one clock share one pg_upkeep.max_wal_rate, from their next table on, and
 * so do their parallel workers.  The clock must be in the server's main shared memory, and is
 * initialised once, by whoever allocates it.  NULL gives the process a rate of its own again.
 */
extern void wal_clock_init(WalClock *clock);
extern void brake_use_clock(WalClock *clock);

/* For the leader, before each table, and after each that it completes. */
extern void brake_recall(BrakeShared *shared);
extern void brake_remember(Brake *brake);

extern Brake *brake_create(BrakeShared *shared);
extern long brake_pause(Brake *brake, uint32 *wait_event);
extern long brake_pause_within_index(Brake *brake);
extern void brake_charge_rest(Brake *brake);
extern void brake_exempt(Brake *brake, uint64 bytes);

#endif
