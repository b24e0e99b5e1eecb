/*
 * throttle.c
 *	  Tells each of a group of processes how long to pause, and under which wait event.
 *
 * The files of this folder know nothing of what the processes are working on:
 *
 *	throttle.c		all limits together, and lifting them
 *	cost.c			the cost delay
 *	brake.c			limits on the WAL rate and on standbys' lag
 *	pacer.c			the limit on other sessions' slowdown: steps and pauses
 *	foreground.c	what those sessions get done
 *	pace.c			the pace that follows from that
 *	index_brake.c	making the server's index code obey those limits
 *	stock_pace.c	making the server's own VACUUM and ANALYZE keep the pace
 *	write_behind.c	getting WAL to the disk early
 *	compression.c	fewer bytes of WAL, while bytes are the limit
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/guc.h"

#include "compat/vacuum.h"
#include "throttle/throttle.h"
#include "throttle/write_behind.h"

#define PACED_FLUSH_AFTER_BLOCKS 16

void
throttle_init_shared(ThrottleShared *shared)
{
	cost_init_shared(&shared->budget);
	pg_atomic_init_u32(&shared->sharers, 0);
	pg_atomic_init_u32(&shared->is_lifted, false);
	pg_atomic_init_u32(&shared->brake_pauses, 0);
	shared->usual_flush_after = backend_flush_after;
	brake_recall(&shared->brake);
	pacer_recall(&shared->pacer);
}

void
throttle_attach(Throttle *throttle, ThrottleShared *shared, ThrottleCounts counts)
{
	*throttle = (Throttle){shared, .pacer = pacer_attach(&shared->pacer), .counts = counts};
}

/*
 * We write the variables of a few settings without telling the server.  If a function
 * in an index then changes such a setting, the server saves our value as the session's,
 * and puts it back after we have gone.  So we first set each to the value that it has.
 * The server undoes that last of all, by the end of the transaction, even after an error.
 */
static void
guard_setting(const char *name)
{
	/* A worker may not change settings, and it has no session that could inherit ours. */
	if (!IsParallelWorker())
		(void) set_config_option(name, GetConfigOption(name, false, false), PGC_SUSET,
								 PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
}

void
throttle_begin(Throttle *throttle)
{
	cost_begin();
	throttle_take_share(throttle);
	write_behind_begin();
	compression_begin(&throttle->compression, throttle->counts.compressed_images);
	throttle->brake = brake_create(&throttle->shared->brake);

	if (throttle->compression.method != WAL_COMPRESSION_NONE)
		guard_setting("wal_compression");
	if (throttle->pacer.shared != NULL)
		guard_setting("backend_flush_after");
	if (throttle->brake != NULL)
	{
		guard_setting("vacuum_cost_page_hit");
		guard_setting("vacuum_cost_page_miss");
	}
}

void
throttle_end(void)
{
	cost_end();
}

void
throttle_set_budget(Throttle *throttle, CostBudget budget)
{
	cost_publish(&throttle->shared->budget, budget);
}

void
throttle_join(Throttle *throttle)
{
	pg_atomic_fetch_add_u32(&throttle->shared->sharers, 1);
}

void
throttle_leave(Throttle *throttle)
{
	Assert(pg_atomic_read_u32(&throttle->shared->sharers) > 0);
	pg_atomic_fetch_sub_u32(&throttle->shared->sharers, 1);
	compression_stop(&throttle->compression);
}

void
throttle_take_share(Throttle *throttle)
{
	ThrottleShared *shared = throttle->shared;

	cost_take_share(cost_read(&shared->budget), pg_atomic_read_u32(&shared->sharers));
	VacuumCostActive &= !throttle_is_lifted(throttle);
}

void
throttle_lift(Throttle *throttle)
{
	pg_atomic_write_u32(&throttle->shared->is_lifted, true);
	VacuumCostActive = false;
	throttle->brake = NULL;
	if (throttle->pacer.shared != NULL)
		backend_flush_after = throttle->shared->usual_flush_after;
	pacer_lift(&throttle->pacer);
}

/*
 * The kernel would keep the pages that we write, and send them to the disk in one burst long
 * after, where the pacer can neither see the harm nor limit it.  So a vacuum that is sparing
 * users of the disk has them sent at once.  Other sessions would only lose processor time by that.
 */
static void
choose_write_back(const Throttle *throttle)
{
	int usual = throttle->shared->usual_flush_after;

	if (throttle->pacer.shared != NULL)
		backend_flush_after =
			usual == 0 && pacer_spares_disk(&throttle->pacer) ? PACED_FLUSH_AFTER_BLOCKS : usual;
}

void
throttle_tend_wal(Throttle *throttle, bool may_have_paused)
{
	choose_write_back(throttle);
	write_behind_poll();
	compression_poll(&throttle->compression, pg_atomic_read_u32(&throttle->shared->brake_pauses),
					 may_have_paused);
}

void
throttle_note_idle(Throttle *throttle)
{
	compression_skip_interval(&throttle->compression);
}

void
throttle_stop_compressing(Throttle *throttle)
{
	compression_stop(&throttle->compression);
}

/* The server sleeps for the cost delay itself, so that it is reported as stock's is. */
void
throttle_pay_cost(Throttle *throttle)
{
	Assert(InterruptHoldoffCount == 0);
	compat_vacuum_delay_point();
	if (VacuumCostActive)
		throttle_note_idle(throttle);
}

long
throttle_pause(Throttle *throttle, uint32 *wait_event)
{
	long milliseconds = throttle->brake != NULL ? brake_pause(throttle->brake, wait_event) : 0;

	return milliseconds > 0 ? milliseconds : pacer_pause(&throttle->pacer, wait_event);
}

/* The pacer keeps its own account, and its pauses do not show that bytes of WAL are the limit. */
void
throttle_note_pause(Throttle *throttle, uint32 wait_event, int64 microseconds)
{
	if (wait_event != foreground_pause_event())
		throttle_count_pause(throttle, microseconds);
}

void
throttle_charge_rest(Throttle *throttle)
{
	if (throttle->brake != NULL)
		brake_charge_rest(throttle->brake);
}

void
throttle_remember(Throttle *throttle)
{
	if (throttle->brake != NULL)
		brake_remember(throttle->brake);
	throttle->pace_summary = pacer_remember(&throttle->shared->pacer);
}

char *
throttle_describe_pace(const Throttle *throttle)
{
	const PaceSummary *summary = &throttle->pace_summary;

	return summary->last_reason != PACE_OFF ? pacer_describe(summary) : NULL;
}

void
throttle_inherit(Throttle *throttle, int unpaid_cost, uint64 paid_wal_bytes)
{
	VacuumCostBalance += unpaid_cost;
	if (throttle->brake != NULL)
		brake_exempt(throttle->brake, paid_wal_bytes);
}
