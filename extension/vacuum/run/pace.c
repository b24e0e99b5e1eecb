/*
 * pace.c
 *	  Slows a vacuum down as the settings ask, until the failsafe says otherwise.
 *
 * Index code sleeps in the server's vacuum_delay_point(), so all processes use
 * the server's cost accounting.  Its way of sharing a balance lets processes
 * sleep at the same time, which multiplies the budget by their number.  Here
 * each keeps its own balance, and sleeps longer by the number that are busy.
 *
 * Any process may find that the failsafe is due.  It raises a shared flag, which
 * each of the others obeys from its next page on.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "storage/latch.h"

#include "compat/vacuum.h"
#include "throttle/brake.h"
#include "throttle/index_brake.h"
#include "vacuum/run/launch.h"
#include "vacuum/run/pace.h"
#include "vacuum/run/progress.h"
#include "throttle/write_behind.h"

#define PAGES_BETWEEN_CHECKS 64

/*
 * What the last table left unpaid.  Otherwise many small tables would escape the delay.
 * It is kept here because the server resets its own balance with each call of stock.
 */
static int unpaid_cost;

/* Sets the server's cost variables to this process's share. */
static void
take_cost_share(const Vacuum *vacuum)
{
	VacuumShared *shared = vacuum->shared;

	vacuum_cost_limit = (int) pg_atomic_read_u32(&shared->cost_limit);
	vacuum_cost_delay = pg_atomic_read_u32(&shared->cost_delay_microseconds) / 1000.0 *
						Max(pg_atomic_read_u32(&shared->busy_processes), 1);
	VacuumCostActive = vacuum_cost_delay > 0 && !VacuumFailsafeActive;
}

static void
publish_cost(const Vacuum *vacuum)
{
	Leader *leader = vacuum->leader;

	if (leader->options->poll != NULL)
		leader->options->poll(&leader->cost);
	pg_atomic_write_u32(&vacuum->shared->cost_limit, Max(leader->cost.limit, 1));
	pg_atomic_write_u32(&vacuum->shared->cost_delay_microseconds,
						(uint32) ceil(leader->cost.delay * 1000));
}

void
pace_begin(Vacuum *vacuum)
{
	VacuumFailsafeActive = false;
	VacuumCostBalance += unpaid_cost;
	unpaid_cost = 0;
	VacuumSharedCostBalance = NULL;
	take_cost_share(vacuum);
	write_behind_begin();
	vacuum->brake = brake_create(&vacuum->shared->brake);
}

/* Also after an error: the session's later reads must not be charged to a vacuum. */
void
pace_end(void)
{
	VacuumFailsafeActive = false;
	VacuumCostActive = false;
	unpaid_cost = VacuumCostBalance;
	VacuumCostBalance = 0;
}

static void
obey_failsafe(Vacuum *vacuum)
{
	if (VacuumFailsafeActive || !pg_atomic_read_u32(&vacuum->shared->failsafe))
		return;

	VacuumFailsafeActive = true;
	VacuumCostActive = false;
	vacuum->ring = NULL;
	vacuum->brake = NULL;
}

static void
check_failsafe(Vacuum *vacuum)
{
	if (!VacuumFailsafeActive && vacuum_xid_failsafe_check(&vacuum->shared->cutoffs))
		pg_atomic_write_u32(&vacuum->shared->failsafe, true);
	obey_failsafe(vacuum);
}

static void
announce_failsafe(const Vacuum *vacuum)
{
	Leader *leader = vacuum->leader;

	leader->failsafe_announced = true;
	leader->vacuums_indexes = false;
	leader->cleans_indexes = false;
	ereport(
		WARNING,
		errmsg(
			"bypassing nonessential maintenance of table \"%s.%s.%s\" as a failsafe after %d index scans",
			progress_database_name(vacuum), vacuum->schema_name, vacuum->table_name,
			leader->index_rounds),
		errdetail("The table's relfrozenxid or relminmxid is too far in the past."),
		errhint(
			"Consider increasing configuration parameter \"maintenance_work_mem\" or \"autovacuum_work_mem\".\n"
			"You might also need to consider other ways for VACUUM to keep up with the allocation of transaction IDs."));
}

/* What is due now and then: the failsafe and, in the leader, the workers and the progress view. */
void
pace_check(Vacuum *vacuum)
{
	vacuum->pages_until_check = PAGES_BETWEEN_CHECKS;
	check_failsafe(vacuum);

	if (vacuum->leader != NULL)
	{
		if (VacuumFailsafeActive && !vacuum->leader->failsafe_announced)
			announce_failsafe(vacuum);
		launch_poll(vacuum);
		publish_cost(vacuum);
		progress_update(vacuum);
	}
	take_cost_share(vacuum);
}

static void
wait_for_brake(Vacuum *vacuum)
{
	uint32 wait_event;
	long milliseconds;

	while (vacuum->brake != NULL && (milliseconds = brake_pause(vacuum->brake, &wait_event)) > 0)
	{
		TimestampTz started = GetCurrentTimestamp();

		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
						 wait_event);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		vacuum->tally->braked_microseconds += GetCurrentTimestamp() - started;
		pace_check(vacuum);
	}
}

void
pace_between_pages(Vacuum *vacuum)
{
	if (--vacuum->pages_until_check <= 0)
		pace_check(vacuum);
	obey_failsafe(vacuum);

	/* Under a cost delay the next check may be a long way off. */
	if (VacuumCostActive)
	{
		check_failsafe(vacuum);
		take_cost_share(vacuum);
	}
	write_behind_poll();
	compat_vacuum_delay_point();
	wait_for_brake(vacuum);
}

/* For the leader, once it has done its work on the table. */
void
pace_settle(Vacuum *vacuum)
{
	compat_vacuum_delay_point();
	if (vacuum->brake != NULL)
		brake_settle(vacuum->brake);
	wait_for_brake(vacuum);
	if (vacuum->brake != NULL)
		brake_remember(vacuum->brake);
}

/* For the callback of an index scan, which holds a buffer lock.  Returns whether a pause is due. */
bool
pace_within_index(Vacuum *vacuum)
{
	check_failsafe(vacuum);
	if (vacuum->leader != NULL)
	{
		launch_poll_quietly(vacuum);
		publish_cost(vacuum);
		progress_update(vacuum);
	}
	return index_brake_poll(vacuum, take_cost_share);
}

/* For WAL that a worker wrote, and paid for, and that is now added to the leader's count. */
void
pace_exempt_wal(Vacuum *vacuum, uint64 bytes)
{
	if (vacuum->brake != NULL)
		brake_exempt(vacuum->brake, bytes);
}
