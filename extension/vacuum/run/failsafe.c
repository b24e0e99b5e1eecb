/*
 * failsafe.c
 *	  Drops all but essential work when wraparound is near.
 *
 * Any process may find that the failsafe is due.  It then fires it, by a shared
 * flag that is never cleared, and each of the others obeys from its next page on.
 * From then on no process uses a ring, pauses, vacuums an index or truncates.
 */
#include "postgres.h"

#include "commands/vacuum.h"

#include "vacuum/run/failsafe.h"

void
failsafe_init_shared(FailsafeShared *shared)
{
	pg_atomic_init_u32(&shared->has_fired, false);
}

void
failsafe_attach(Failsafe *failsafe, FailsafeShared *shared, const struct VacuumCutoffs *cutoffs,
				Throttle *throttle)
{
	*failsafe = (Failsafe){.shared = shared, .cutoffs = cutoffs, .throttle = throttle};
	VacuumFailsafeActive = false;
}

void
failsafe_end(void)
{
	VacuumFailsafeActive = false;
}

bool
failsafe_is_due(const struct VacuumCutoffs *cutoffs)
{
	return vacuum_xid_failsafe_check(cutoffs);
}

void
failsafe_obey(Failsafe *failsafe)
{
	if (failsafe->is_active || !pg_atomic_read_u32(&failsafe->shared->has_fired))
		return;

	failsafe->is_active = true;
	throttle_lift(failsafe->throttle);

	/* The server's flag keeps it from restoring the cost delay.  We read it only for progress. */
	VacuumFailsafeActive = true;
}

void
failsafe_check(Failsafe *failsafe)
{
	if (!failsafe->is_active && failsafe_is_due(failsafe->cutoffs))
		pg_atomic_write_u32(&failsafe->shared->has_fired, true);
	failsafe_obey(failsafe);
}

bool
failsafe_has_fired(const Failsafe *failsafe)
{
	return pg_atomic_read_membarrier_u32(&failsafe->shared->has_fired);
}

void
failsafe_announce(Failsafe *failsafe, const Position *position, int index_rounds)
{
	if (!failsafe->is_active || failsafe->is_announced)
		return;

	failsafe->is_announced = true;
	ereport(
		WARNING,
		errmsg(
			"bypassing nonessential maintenance of table \"%s\" as a failsafe after %d index scans",
			position_full_name(position), index_rounds),
		errdetail("The table's relfrozenxid or relminmxid is too far in the past."),
		errhint(
			"Consider increasing configuration parameter \"maintenance_work_mem\" or \"autovacuum_work_mem\".\n"
			"You might also need to consider other ways for VACUUM to keep up with the allocation of transaction IDs."));
}
