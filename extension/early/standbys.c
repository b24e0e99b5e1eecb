/*
 * standbys.c
 *	  Whether a pass's records would cancel queries on a standby.
 *
 * A standby's feedback is the xmin of its replication slot if it has one, and
 * otherwise that of its WAL sender.  It is set also while no query runs there.
 */
#include "postgres.h"

#include "replication/slot.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/proc.h"
#include "storage/procarray.h"

#include "compat/early.h"
#include "early/standbys.h"

/* Returns 0 unless the sender serves a standby.  Backups and pg_receivewal report no replay. */
static pid_t
standby_served_by(WalSnd *sender)
{
	pid_t pid = 0;

	SpinLockAcquire(&sender->mutex);
	if (sender->kind == REPLICATION_KIND_PHYSICAL && !XLogRecPtrIsInvalid(sender->apply))
		pid = sender->pid;
	SpinLockRelease(&sender->mutex);
	return pid;
}

static bool
has_slot_with_xmin(pid_t sender)
{
	bool found = false;

	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	for (int i = 0; i < max_replication_slots && !found; i++)
	{
		ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];

		if (!slot->in_use)
			continue;
		SpinLockAcquire(&slot->mutex);
		found = compat_slot_user(slot) == sender && TransactionIdIsValid(slot->effective_xmin);
		SpinLockRelease(&slot->mutex);
	}
	LWLockRelease(ReplicationSlotControlLock);
	return found;
}

bool
standbys_lack_feedback(void)
{
	for (int i = 0; i < max_wal_senders; i++)
	{
		pid_t sender = standby_served_by(&WalSndCtl->walsnds[i]);
		const volatile PGPROC *process = BackendPidGetProc(sender);

		if (process != NULL && !TransactionIdIsValid(process->xmin) && !has_slot_with_xmin(sender))
			return true;
	}
	return false;
}
