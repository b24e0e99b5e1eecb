/*
 * early.h
 *	  What early passes ask about other processes, in which the major versions differ.
 */
#ifndef UPKEEP_COMPAT_EARLY_H
#define UPKEEP_COMPAT_EARLY_H

#include "replication/slot.h"
#include "storage/proc.h"
#include "storage/procarray.h"

/* The oldest transaction that is running in any database. */
static inline TransactionId
compat_oldest_running_xid(void)
{
#if PG_VERSION_NUM >= 190000
	return GetOldestActiveTransactionId(false, true);
#else
	return GetOldestActiveTransactionId();
#endif
}

/* The process that is using a slot, or 0.  The caller holds the slot's spinlock. */
static inline pid_t
compat_slot_user(const ReplicationSlot *slot)
{
#if PG_VERSION_NUM >= 190000
	return slot->active_proc != INVALID_PROC_NUMBER ? GetPGProcByNumber(slot->active_proc)->pid : 0;
#else
	return slot->active_pid;
#endif
}

#endif
