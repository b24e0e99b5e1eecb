/*
 * brake.h
 *	  Says how long a process should pause to spare standbys, archives and pg_wal.
 */
#ifndef UPKEEP_BRAKE_H
#define UPKEEP_BRAKE_H

#include "port/atomics.h"

#define MAX_DISREGARDED_STANDBYS 32

/* What the processes of one vacuum share. */
typedef struct BrakeShared
{
	pg_atomic_uint64 paid_until;
	pid_t disregarded[MAX_DISREGARDED_STANDBYS]; /* WAL senders, as of the vacuum's start */
} BrakeShared;

typedef struct Brake Brake;

/* For the leader, before each table, and after each that it completes. */
extern void brake_recall(BrakeShared *shared);
extern void brake_remember(Brake *brake);

extern Brake *brake_create(BrakeShared *shared);
extern long brake_pause(Brake *brake, uint32 *wait_event);
extern long brake_pause_within_index(Brake *brake);
extern void brake_charge_rest(Brake *brake);
extern void brake_exempt(Brake *brake, uint64 bytes);

#endif
