/*
 * shared.c
 *	  The shared memory of early passes: the batch, the state and the counts.
 *
 * The batch has no lock, because it has one user at a time.  A worker may enter only
 * with the newest ticket, and the launcher touches the batch only while nobody is
 * inside.  A new launcher renews the ticket first, since it knows nothing of the
 * workers that its predecessor has started.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "storage/spin.h"

#include "early/shared.h"

typedef struct EarlyShared
{
	slock_t lock;
	uint64 ticket;
	EarlyStatus status;
	Batch batch;
} EarlyShared;

static EarlyShared *shared;

void
early_request_memory(void)
{
	RequestAddinShmemSpace(sizeof(EarlyShared));
}

void
early_attach_memory(void)
{
	bool found;

	shared = ShmemInitStruct("pg_upkeep early passes", sizeof(EarlyShared), &found);
	if (found)
		return;
	memset(shared, 0, offsetof(EarlyShared, batch));
	SpinLockInit(&shared->lock);
}

EarlyStatus
shared_status(void)
{
	EarlyStatus status = {.state = EARLY_NOT_PRELOADED};

	if (shared == NULL)
		return status;
	SpinLockAcquire(&shared->lock);
	status = shared->status;
	SpinLockRelease(&shared->lock);
	return status;
}

void
shared_publish(EarlyState state, XLogRecPtr read_up_to, int64 reopened_pages)
{
	SpinLockAcquire(&shared->lock);
	shared->status.state = state;
	shared->status.read_up_to = read_up_to;
	shared->status.counts.of[EARLY_PAGES_REOPENED] += reopened_pages;
	SpinLockRelease(&shared->lock);
}

void
shared_add_counts(EarlyCounts *counts)
{
	SpinLockAcquire(&shared->lock);
	for (int i = 0; i < EARLY_COUNTERS; i++)
		shared->status.counts.of[i] += counts->of[i];
	SpinLockRelease(&shared->lock);
	*counts = (EarlyCounts){0};
}

uint64
shared_renew_ticket(void)
{
	uint64 ticket;

	SpinLockAcquire(&shared->lock);
	ticket = ++shared->ticket;
	SpinLockRelease(&shared->lock);
	return ticket;
}

Batch *
shared_idle_batch(void)
{
	return shared_status().worker == 0 ? &shared->batch : NULL;
}

Batch *
shared_enter(uint64 ticket)
{
	bool is_admitted;

	SpinLockAcquire(&shared->lock);
	is_admitted = shared->ticket == ticket && shared->status.worker == 0;
	if (is_admitted)
		shared->status.worker = MyProcPid;
	SpinLockRelease(&shared->lock);
	return is_admitted ? &shared->batch : NULL;
}

bool
shared_ticket_holds(uint64 ticket)
{
	bool holds;

	SpinLockAcquire(&shared->lock);
	holds = shared->ticket == ticket;
	SpinLockRelease(&shared->lock);
	return holds;
}

void
shared_leave(void)
{
	Assert(shared->status.worker == MyProcPid);
	SpinLockAcquire(&shared->lock);
	shared->status.worker = 0;
	SpinLockRelease(&shared->lock);
}
