/*
 * scheduler.c
 *	  Puts the scheduler together when the library is preloaded.
 *
 * One launcher runs all the time.  It starts two kinds of worker: an inspector
 * finds the due tables of one database, and a job maintains one table.
 *
 * The launcher's files:
 *
 *	launcher.c		the main loop
 *	dispatch.c		which job starts when, and in which process
 *	hot.c			the tables that fall due again between rounds
 *	checkpoints.c	when a checkpoint is near
 *	urgency.c		how hard a job works as wraparound nears
 *	rounds.c		rounds of inspections
 *	databases.c		which databases need an inspection
 *	queue.c			the tables that are due, and their back-off
 *	supervisor.c	starting, cancelling and collecting workers
 *	blocking.c		whether a worker is in somebody's way, or stuck
 *	roles.c			whether a waiting session has a say over the table
 *	claim.c			commands that need a database to themselves
 *	budget.c		each job's share of the cost budget
 *	unmatched.c		warns of patterns that match nothing
 *	config_check.c	whether the settings are what was written
 *
 * The workers' files:
 *
 *	worker.c		a worker's start, and its errors
 *	inspect.c		an inspector: judges a database's tables
 *	listing.c		which of them deserve a closer look
 *	job.c			a job: maintains one table
 *	facts.c			all that is known of one table
 *	gauges.c		the part of that which needs no lock
 *	partitions.c	how much a partitioned table has changed
 *	chores.c		BRIN summaries and GIN's pending lists
 *	orphans.c		temporary tables that have lost their session
 *	selection.c		whether the lists of patterns leave a table to us
 *
 * What they share:
 *
 *	policy.c		decisions, without side effects
 *	records.h		a table, a job and its outcome
 *	state.c			the shared memory and its lock
 *	slots.c			carries a job to its worker, and the result back
 *	reports.c		carries an inspector's findings to the launcher
 *	history.c		the jobs that have ended
 *	status.c		whether the scheduler is at work, and if not, why
 *	views.c			what SQL sees of all this
 *	settings.c		the settings; patterns.c and hours.c parse two kinds of them
 *	forced.c		the server's settings that our processes override
 */
#include "postgres.h"

#include "miscadmin.h"

#include "scheduler/budget.h"
#include "scheduler/claim.h"
#include "scheduler/history.h"
#include "scheduler/launcher.h"
#include "scheduler/queue.h"
#include "scheduler/reports.h"
#include "scheduler/roles.h"
#include "scheduler/scheduler.h"
#include "scheduler/slots.h"
#include "scheduler/status.h"

static const SharedPart *const parts[] = {
	&status_part, &slots_part, &budget_part, &queue_part, &history_part, &reports_part, NULL,
};

void
scheduler_register(void)
{
	Assert(process_shared_preload_libraries_in_progress);
	launcher_register();
	claim_install_hook();
	roles_install_hook();
}

void
scheduler_request_memory(void)
{
	state_request_memory(parts);
	roles_request_memory();
}

void
scheduler_attach_memory(void)
{
	roles_attach_memory();
	state_attach_memory(parts);
}
