/*
 * blocking.h
 *	  Finds out whether a worker is in somebody's way.
 */
#ifndef UPKEEP_SCHEDULER_BLOCKING_H
#define UPKEEP_SCHEDULER_BLOCKING_H

#include "storage/lock.h"

extern LockData *blocking_read_locks(void);
extern pid_t blocking_find_waiter(const LockData *locks, pid_t worker, Oid table_owner);
extern bool blocking_is_stalled(pid_t worker);

#endif
