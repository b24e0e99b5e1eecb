/*
 * slots.c
 *	  The shared records through which the launcher and each of its workers talk.
 *
 * The launcher assigns a job to a free slot, and starts a worker with the slot's
 * ticket.  The worker enters the slot, and leaves its result there as it exits.
 * Then the launcher frees the slot.  No ticket is used twice, so a worker that an
 * earlier launcher started too late finds another ticket, and does nothing.
 *
 * Instead of exiting, a worker may leave its result and wait.  The launcher then
 * at once either dismisses it or hands it another job, with a new ticket.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

#include "scheduler/slots.h"

static struct
{
	uint64 tickets;
	Latch *launcher_latch;
	Slot slots[SLOTS];
} *shared;

const SharedPart slots_part = {.size = sizeof(*shared), .address = (void **) &shared};

static int own_number = -1;
static uint64 own_ticket;

const Slot *
slots_get(int number)
{
	Assert(state_is_locked(LW_SHARED) && number >= 0 && number < SLOTS);
	return &shared->slots[number];
}

static Slot *
get_for_update(int number)
{
	Assert(state_is_locked(LW_EXCLUSIVE));
	return unconstify(Slot *, slots_get(number));
}

/* The launcher's side */

/* Returns false while a worker of an earlier launcher is still there. */
bool
slots_free_abandoned(void)
{
	bool all_free = true;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	state_lock(LW_EXCLUSIVE);
	shared->launcher_latch = MyLatch;
	for (int i = 0; i < SLOTS; i++)
	{
		if (slots_get(i)->pid == 0)
			get_for_update(i)->ticket = 0;
		else
			all_free = false;
	}
	state_unlock();
	return all_free;
}

/* Returns the ticket.  The job counts as failed until its worker says otherwise. */
uint64
slots_assign(int number, const Job *job)
{
	uint64 ticket;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	state_lock(LW_EXCLUSIVE);
	Assert(slots_get(number)->ticket == 0 && slots_get(number)->pid == 0);
	ticket = ++shared->tickets;
	*get_for_update(number) = (Slot){.ticket = ticket, .job = *job};
	get_for_update(number)->job.outcome = OUTCOME_FAILED;
	state_unlock();
	return ticket;
}

/* Marks the slot, if it is in use, but sends no signal.  Only the first reason is kept. */
void
slots_cancel(int number, Outcome outcome, const char *reason)
{
	Slot *slot = get_for_update(number);

	Assert(state_runs_in(PROCESS_LAUNCHER));
	if (slot->ticket == 0 || slot->cancelled)
		return;
	slot->cancelled = true;
	slot->cancel_outcome = outcome;
	strlcpy(slot->cancel_reason.text, reason, MESSAGE_SIZE);
}

/*
 * Fetches the slot's job, and returns false if that has been done before.  The worker
 * must have exited, or never have been started.
 */
bool
slots_free(int number, Job *job)
{
	Slot *slot;
	bool is_new;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	state_lock(LW_EXCLUSIVE);
	slot = get_for_update(number);
	Assert(slot->ticket != 0);
	*job = slot->job;
	is_new = slot->phase != PHASE_DISMISSED;

	/* To the worker, our cancellation looks like any other error. */
	if (job->outcome == OUTCOME_FAILED && slot->cancelled)
	{
		job->outcome = slot->cancel_outcome;
		job->message = slot->cancel_reason;
	}
	else if (job->outcome == OUTCOME_FAILED && job->message.text[0] == '\0')
		job->message = (Message){.text = "the process ended early; see the server log"};

	slot->ticket = 0;
	slot->pid = 0;
	state_unlock();
	return is_new;
}

/* If this returns true, the worker is waiting, and one of the next two must follow. */
bool
slots_take_result(int number, Job *job)
{
	bool is_finished;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	state_lock(LW_SHARED);
	is_finished = slots_get(number)->phase == PHASE_FINISHED;
	if (is_finished)
		*job = slots_get(number)->job;
	state_unlock();
	return is_finished;
}

/* Returns false if the worker has gone, or has been sent a signal that would hit the new job. */
bool
slots_hand_over(int number, const Job *job)
{
	Slot *slot;
	bool is_fit;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	state_lock(LW_EXCLUSIVE);
	slot = get_for_update(number);
	Assert(slot->phase == PHASE_FINISHED && slot->job.target.database == job->target.database);
	is_fit = slot->pid != 0 && !slot->cancelled;
	if (is_fit)
	{
		slot->ticket = ++shared->tickets;
		slot->phase = PHASE_WORKING;
		slot->job = *job;
		slot->job.outcome = OUTCOME_FAILED;
		SetLatch(slot->latch);
	}
	state_unlock();
	return is_fit;
}

void
slots_dismiss(int number)
{
	Slot *slot;

	Assert(state_runs_in(PROCESS_LAUNCHER));
	state_lock(LW_EXCLUSIVE);
	slot = get_for_update(number);
	Assert(slot->phase == PHASE_FINISHED);
	slot->phase = PHASE_DISMISSED;
	if (slot->pid != 0)
		SetLatch(slot->latch);
	state_unlock();
}

/* The worker's side */

/* Fetches the job.  Returns false if the worker is no longer wanted. */
bool
slots_enter(int number, uint64 ticket, Job *job)
{
	Slot *slot;

	Assert(state_runs_in(number == INSPECTOR_SLOT ? PROCESS_INSPECTOR : PROCESS_JOB));
	Assert(own_number < 0);
	state_lock(LW_EXCLUSIVE);
	slot = get_for_update(number);
	if (slot->ticket == ticket && !slot->cancelled)
	{
		own_number = number;
		own_ticket = ticket;
		slot->pid = MyProcPid;
		slot->latch = MyLatch;
		*job = slot->job;
	}
	state_unlock();
	return own_number >= 0;
}

int
slots_own_number(void)
{
	Assert(own_number >= 0);
	return own_number;
}

void
slots_publish(const Job *job)
{
	state_lock(LW_EXCLUSIVE);
	get_for_update(own_number)->job = *job;
	state_unlock();
}

bool
slots_own_is_cancelled(void)
{
	bool cancelled;

	state_lock(LW_SHARED);
	cancelled = slots_get(own_number)->cancelled;
	state_unlock();
	return cancelled;
}

/* Takes the new job, if the phase says that there is one. */
static Phase
look_for_next(Job *job)
{
	const Slot *slot;
	Phase phase;

	state_lock(LW_SHARED);
	slot = slots_get(own_number);
	phase = slot->phase;
	if (phase == PHASE_WORKING)
	{
		own_ticket = slot->ticket;
		*job = slot->job;
	}
	state_unlock();
	return phase;
}

/* Leaves the job's result, and fetches another job.  Returns false if there is none. */
bool
slots_await_next(Job *job)
{
	Latch *launcher;
	Phase phase;

	Assert(state_runs_in(PROCESS_JOB) && job->outcome != OUTCOME_FAILED);
	state_lock(LW_EXCLUSIVE);
	get_for_update(own_number)->job = *job;
	get_for_update(own_number)->phase = PHASE_FINISHED;
	launcher = shared->launcher_latch;
	state_unlock();
	SetLatch(launcher);

	/* A cancellation that comes too late for the job must not turn its result into a failure. */
	HOLD_CANCEL_INTERRUPTS();
	while ((phase = look_for_next(job)) == PHASE_FINISHED)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, -1,
						 WaitEventExtensionNew("UpkeepScheduler"));
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	RESUME_CANCEL_INTERRUPTS();
	return phase == PHASE_WORKING;
}

/* The ticket differs if the worker has not fetched the job that it was handed. */
void
slots_leave(const Job *job)
{
	Slot *slot;

	state_lock(LW_EXCLUSIVE);
	slot = get_for_update(own_number);
	if (slot->ticket == own_ticket)
		slot->job = *job;
	if (slot->pid == MyProcPid)
		slot->pid = 0;
	state_unlock();
}
