/*
 * brake.h
 *	  Says how long a process should pause to spare standbys, archives and pg_wal.
 */
#ifndef UPKEEP_BRAKE_H
#define UPKEEP_BRAKE_H

#include "port/atomics.h"

typedef struct Brake Brake;

extern Brake *brake_create(pg_atomic_uint64 *paid_until);
extern long brake_pause(Brake *brake, uint32 *wait_event);
extern void brake_exempt(Brake *brake, uint64 bytes);

#endif
